#include "run/output/redirection.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/overwrite.h"
#include "environment/shell_syntax.h"
#include "hardware/bitmap.h"
#include "util/file.h"
#include "util/text.h"

int input_reader(const struct job *job)
{
    /* With attach a rank's stdin is its terminal, unless data would be lost that way. */
    struct stat status;
    bool has_data = fstat(STDIN_FILENO, &status) == 0 && !S_ISCHR(status.st_mode);
    return job->attach && !has_data ? STDIN_NONE : job->stdin_rank;
}

static int refuse_rank(const char *key, int rank, int rank_count, struct error *error)
{
    return fail(error, EXIT_USAGE,
                "%s names rank %d, but the job has %d rank%s\n"
                "  ranks are numbered from 0",
                key, rank, rank_count, plural(rank_count));
}

int input_check_ranks(const struct job *job, int rank_count, struct error *error)
{
    if (job->stdin_rank >= rank_count)
        return refuse_rank("stdin", job->stdin_rank, rank_count, error);
    AUTO_BITMAP wrapped = hwloc_bitmap_alloc();
    if (job->wrap.ranks)
        hwloc_bitmap_list_sscanf(wrapped, job->wrap.ranks);
    int first = hwloc_bitmap_first(wrapped);
    return first >= rank_count ? refuse_rank("wrap.ranks", first, rank_count, error) : 0;
}

static int open_as(int stream, const char *key, const char *path, int flags, struct error *error)
{
    int fd = open(path, flags, 0666);
    if (fd < 0)
        return fail(error, EXIT_USAGE, "cannot open %s %s: %s", key, path, strerror(errno));
    /* It has that number already if the caller had closed the stream. */
    if (fd != stream) {
        dup2(fd, stream);
        close(fd);
    }
    return 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat first, second;
    return path && other && stat(path, &first) == 0 && stat(other, &second) == 0 &&
           S_ISREG(first.st_mode) && file_is_same(&first, &second);
}

static struct strlist list_needed_files(const struct job *job)
{
    struct strlist files = strlist_copy(job->source_files.items);
    strlist_extend(&files, job->launcher.line.items);
    STRLIST_ADD(&files, job->input ? job->input : "/dev/stdin", job->container.image);
    FOR_EACH (role, job->roles, job->role_count) {
        SCOPED(script) script = script_read(role->script ? role->script : "");
        const char *program =
            role->args.count > 0 && !role->script ? role->args.items[0] : script.program;
        if (program && strchr(program, '/'))
            strlist_add_owned(&files, path_join(role->workdir, program));
    }
    return files;
}

int redirection_check_output(const struct job *job, struct error *error)
{
    const char *output = job->output.file;
    if (!output)
        return 0;
    SCOPED(strlist) needed = list_needed_files(job);
    for (int i = 0; i < needed.count; i++)
        if (is_same_file(output, needed.items[i]))
            return fail(error, EXIT_USAGE,
                        "output.file would empty %s, which the job reads\n  name another file",
                        output);
    if (strpbrk(output, "$%") && access(output, F_OK) < 0)
        warn_user("variables and patterns in output.file are not expanded, so the file's name will "
                  "be exactly %s\n"
                  "  for logs that are new in each run, set output.dir",
                  output);
    return 0;
}

int redirection_open(const struct job *job, struct error *error)
{
    const char *output = job->output.file;
    if (redirection_check_output(job, error) < 0 ||
        (job->input && open_as(STDIN_FILENO, "input", job->input, O_RDONLY, error) < 0))
        return -1;
    if (!output)
        return 0;
    AUTO_FREE char *copy = xstrdup(output);
    if (make_folders(dirname(copy), error) < 0)
        return -1;
    return open_as(STDOUT_FILENO, "output.file", output, O_WRONLY | O_CREAT | O_APPEND, error);
}

int redirection_check_record(const char *record, struct error *error)
{
    if (!is_same_file(record, "/dev/stdout") && !is_same_file(record, "/dev/stderr"))
        return 0;
    return fail(error, EXIT_USAGE,
                "the job's output goes to %s too, and the layout would overwrite it\n"
                "  name another file for --record",
                record);
}

void redirection_discard_old_output(const struct job *job)
{
    /* A device or a pipe has no old output, and says so by EINVAL. */
    if (job->output.file && ftruncate(STDOUT_FILENO, 0) < 0 && errno != EINVAL)
        warn_user("cannot empty %s, so the output is appended: %s", job->output.file,
                  strerror(errno));
}

/* Each host has its own of these folders, as a rule. */
static bool is_on_one_host(const char *path)
{
    return text_matches_any(path, NAMES("/tmp/*", "/var/tmp/*", "/dev/shm/*"));
}

static int count_writers(const struct job *job, const struct role *role,
                         const struct layout *layout, const char *target)
{
    int ranks = job->role_count > 1 ? role->ranks : layout ? layout->rank_count : job->ranks;
    bool one_on_each_host =
        layout ? layout->rank_count == layout->node_count : job->ranks_per_node <= 1;
    if (is_on_one_host(target) && (one_on_each_host || role->ranks_per_node == 1))
        return 1;
    return ranks ? ranks : MAX(job->nodes, 1) * MAX(job->ranks_per_node, 1);
}

static void describe_overwrite(const struct overwrite *file, int writers, struct error *error)
{
    fail(error, EXIT_USAGE,
         "%d ranks %s each write %s from its start, and overwrite each other's output\n"
         "  to give each rank its own file, write %s.$RANK; to share one file, append with >> or "
         "tee -a",
         writers, file->certain ? "would" : "may", file->word, file->word);
    if (file->is_stderr)
        return;
    /* The shell expands variables in a path, but the key does not. */
    bool is_plain = !strchr(file->path, '$');
    error_append(error,
                 "\n  or, to put all of the job's stdout in one file, remove the file from the "
                 "command and set output.file%s%s",
                 is_plain ? ": " : "", is_plain ? file->path : "");
}

int redirection_check_commands(const struct job *job, const struct layout *layout,
                               struct error *error)
{
    FOR_EACH (role, job->roles, job->role_count) {
        SCOPED(overwrite) file = overwrite_find(role);
        int writers = file.word ? count_writers(job, role, layout, file.path) : 0;
        if (writers <= 1)
            continue;
        struct error doubt;
        describe_overwrite(&file, writers, file.certain ? error : &doubt);
        if (file.certain)
            return -1;
        warn_user("%s", doubt.text);
    }
    return 0;
}
