#include "sweep/checks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/overwrite.h"
#include "environment/variables.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/text.h"

/* Whether no two variants have the same values in the columns that match. */
static bool tells_variants_apart(const struct sweep *sweep, const char *const *patterns)
{
    SCOPED(strlist) keys = {0};
    bool counts[COLUMN_LIMIT];
    for (int column = 0; column < sweep->column_count; column++)
        counts[column] = column_matches(&sweep->columns[column], patterns);
    for (int variant = 0; variant < sweep->count; variant++) {
        struct buffer key = {0};
        for (int column = 0; column < sweep->column_count; column++) {
            AUTO_FREE char *value =
                counts[column] ? sweep_value_text(sweep, variant, column) : NULL;
            buffer_printf(&key, "%s\n", value ? value : "");
        }
        strlist_add(&keys, buffer_text(&key));
        buffer_clear(&key);
    }
    strlist_sort(&keys, strcmp);
    for (int i = 1; i < keys.count; i++)
        if (strcmp(keys.items[i - 1], keys.items[i]) == 0)
            return false;
    return true;
}

/* A variable in the file's name may well differ from one variant to the next. */
static int check_redirection(const struct sweep *sweep, const struct role *role,
                             struct error *error)
{
    SCOPED(overwrite) file = overwrite_find(role);
    if (!file.word || strpbrk(file.path, "$`"))
        return 0;
    bool is_relative = file.path[0] != '/';
    if (tells_variants_apart(sweep, NAMES("*command", is_relative ? "*workdir" : NULL)))
        return 0;
    fail(error, EXIT_USAGE,
         "each variant %s write %s from its start, over the others' output\n"
         "  for a file of each variant's own, write %s.$DLAUNCH_VARIANT; or set output.dir",
         file.certain ? "would" : "may", file.word, file.word);
    if (!file.certain)
        warn_user("%s", error->text);
    return file.certain ? -1 : 0;
}

int sweep_check(const struct sweep *sweep, struct error *error)
{
    const struct job *job = sweep->shapes->job;
    bool has_output_file = job->output.file || sweep_varies(sweep, NAMES("output.file"));
    if (has_output_file && !tells_variants_apart(sweep, NAMES("output", "output.file")))
        return fail(error, EXIT_USAGE,
                    "several variants have the same output.file, and each would empty it\n"
                    "  give each variant its own, or set output.dir");
    if (job->network.master_port && job->at_once != 1 &&
        !tells_variants_apart(sweep, NAMES("network", "network.master_port")))
        return fail(error, EXIT_USAGE,
                    "variants that run at the same time cannot share network.master_port\n"
                    "  leave it out, and each gets a free port");
    if (job->batch.requeue && !job->output.dir)
        return fail(error, EXIT_USAGE,
                    "without output.dir, a sweep that is queued again cannot know which variants "
                    "are done\n  set output.dir");
    FOR_EACH (role, job->roles, job->role_count)
        if (check_redirection(sweep, role, error) < 0)
            return -1;
    return variables_check_job(job, error);
}

/* A file that the parent has as its own stdin, such as a shell's script, was not meant for us. */
int sweep_check_stdin(const struct sweep *sweep, const char *job_file, struct error *error)
{
    struct stat input, file;
    if (sweep->shapes->job->stdin_rank == STDIN_NONE || fstat(STDIN_FILENO, &input) < 0 ||
        !S_ISREG(input.st_mode) || input.st_size == 0 ||
        (job_file && stat(job_file, &file) == 0 && file_is_same(&input, &file)) ||
        proc_find_descriptor(getppid(), &input) != DESCRIPTOR_NONE)
        return 0;
    return fail(error, EXIT_USAGE,
                "stdin is a file, which the variants of a sweep do not get\n"
                "  name it as `input`, and each variant reads it");
}
