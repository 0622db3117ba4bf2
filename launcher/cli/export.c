/* dlaunch export: the bare launcher's line for a job or a layout. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/planned_hosts.h"
#include "environment/identity.h"
#include "environment/own_threads.h"
#include "environment/shell_syntax.h"
#include "exporters/exporter.h"
#include "layout/file/file.h"
#include "run/prepare/masked_job.h"
#include "spec/expansion.h"
#include "spec/load.h"
#include "spec/spelling.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

static const struct exporter *exporter_named(const char *name, struct error *error)
{
    for (const struct exporter *const *exporter = exporters; name && *exporter; exporter++)
        if (spelled_alike(name, (*exporter)->name))
            return *exporter;
    if (name)
        fail(error, EXIT_USAGE, "dlaunch cannot export to \"%.80s\"", name);
    else
        fail(error, EXIT_USAGE, "export needs a launcher");
    error_append(error, "\n  name one with --to:");
    for (const struct exporter *const *exporter = exporters; *exporter; exporter++)
        error_append(error, "%s %s", exporter == exporters ? "" : ",", (*exporter)->name);
    return NULL;
}

/* A file written by hand may leave out the operating system's numbers. */
static bool knows_its_cpus(const struct layout *layout)
{
    for (int i = 0; i < layout->seat_count; i++)
        if (layout->seats[i]->pus && !layout->seats[i]->cpus)
            return false;
    return true;
}

/* `recorded` is the file's layout, or NULL if the file is a job file. */
static struct job *load_job(const struct invocation *invocation, const struct layout *recorded,
                            struct error *error)
{
    const char *path = invocation->words.items[0];
    const char *hosts = invocation_flag(invocation, "hosts");
    SCOPED(strlist) names = {0};
    if (recorded)
        layout_list_hosts(recorded, &names);
    AUTO_FREE char *own_hosts = strlist_join(&names, ",");
    SCOPED(job_request) request = {.command_optional = recorded || invocation->words.count > 1};
    if (recorded)
        job_request_set(&request, "export", "placement.layout", node_of_text(path));
    else if (job_request_read_file(&request, path, error) < 0)
        return NULL;
    if (hosts || recorded)
        job_request_set(&request, "--hosts", "hosts", node_of_text(hosts ? hosts : own_hosts));
    return job_load(&request, error);
}

static int add_variables(struct export_program *program, const struct job *job,
                         const struct role *role, struct error *error)
{
    const char *threads = getenv("OMP_NUM_THREADS");
    if (threads && *threads)
        env_set(&program->env, "OMP_NUM_THREADS", threads);
    if (job->placement.omp_places)
        strlist_addf(&program->env, "OMP_PLACES=%s", job->placement.omp_places);
    if (job->placement.omp_proc_bind)
        strlist_addf(&program->env, "OMP_PROC_BIND=%s", job->placement.omp_proc_bind);
    SCOPED(strlist) known = strlist_copy(environ);
    for (int i = 0; i < role->env.count; i++) {
        AUTO_FREE char *entry = expansion_apply(role->env.items[i], &known, error);
        if (!entry)
            return error_append(
                error,
                "\n  the exported line runs without dlaunch, so dlaunch's variables are not set");
        env_put(&known, entry);
        env_put(&program->env, entry);
    }
    return 0;
}

/* A command that needs no shell is written without one. */
static void add_command(struct strlist *command, const struct role *role)
{
    if (role->script && strpbrk(role->script, "\n\"'`$\\*?[]{}()<>|&;#~!=")) {
        script_command_line(role->script, &role->args, command);
        return;
    }
    strlist_split(command, role->script ? role->script : "", " \t");
    strlist_extend(command, role->args.items);
}

static bool is_set_by_dlaunch(const char *name)
{
    for (int i = 0; frameworks[i]; i++)
        if (env_matches(name, frameworks[i]->identity_variables))
            return true;
    return env_matches(name, identity_variables) || strcmp(name, "DLAUNCH_SCRATCH") == 0;
}

static bool assigns(const char *script, const char *name)
{
    SCOPED(strlist) words = strlist_of_pieces(script, " \t\n;&|(");
    return env_get(&words, name);
}

/* Only a shell's script, which follows -c, can use a variable. */
static int check_command(const struct export_program *program, struct error *error)
{
    for (int i = 1; i < program->command.count; i++) {
        const char *script = program->command.items[i];
        if (!env_matches(program->command.items[i - 1], NAMES("-c", "-[a-z]*c")))
            continue;
        for (const char *next = script; (next = strchr(next, '$'));) {
            next += 1 + strspn(next + 1, "{( ");
            AUTO_FREE char *name = xstrndup(next, variable_name_length(next));
            if (is_set_by_dlaunch(name) && !env_get(&program->env, name) && !assigns(script, name))
                return fail(
                    error, EXIT_USAGE,
                    "the command uses $%s\n"
                    "  the exported line runs without dlaunch, so dlaunch's variables are not set",
                    name);
        }
    }
    return 0;
}

/* A `command` from the command line stands for those of all the roles. */
static int add_programs(struct bare_line *bare, const struct job *job, char *const *command,
                        struct error *error)
{
    if (!*command) {
        if (refuse_masked_job(job, error) < 0)
            return -1;
        bare->input = job->stdin_rank == STDIN_NONE ? "/dev/null" : job->input;
        bare->output = job->output.file;
    }
    AUTO_FREE char *here = getcwd(NULL, 0);
    FOR_EACH (role, job->roles, job->role_count) {
        struct export_program *program = ARRAY_ADD(bare->programs, bare->program_count);
        program->ranks = job->role_count > 1 ? role->ranks : bare->layout->rank_count;
        if (add_variables(program, job, role, error) < 0)
            return -1;
        if (*command) {
            strlist_extend(&program->command, command);
            program->states_own_threads =
                role_states_own_threads(&(struct role){.args = program->command});
            continue;
        }
        program->states_own_threads = role_states_own_threads(role);
        add_command(&program->command, role);
        AUTO_FREE char *workdir = realpath(role->workdir, NULL);
        if (!here || !workdir || strcmp(here, workdir) != 0)
            program->workdir = xstrdup(role->workdir);
    }
    for (int i = 0; i < bare->program_count; i++)
        if (check_command(&bare->programs[i], error) < 0)
            return -1;
    return 0;
}

static bool file_holds(const char *path, const char *text)
{
    struct stat status;
    SCOPED(buffer) content = {0};
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read(path, strlen(text), &content, &(struct error){0}) == 0 &&
           strcmp(buffer_text(&content), text) == 0;
}

/* Returns 1 if the file now holds `text`, and 0 if something else has that name. */
static int write_unless_taken(const char *path, const char *text, struct error *error)
{
    if (file_create(path, 0666, text, error) == 0)
        return 1;
    return error->system_error == EEXIST ? file_holds(path, text) : -1;
}

/* Builds the line, and writes its files under a stem such as DIR/job.mpich.2. An earlier line may
 * still need its files, so none is ever replaced: the next number is tried instead. */
static int write_files(struct bare_line *bare, const char *folder, const char *source,
                       struct error *error)
{
    AUTO_FREE char *name = xstrndup(basename(source), strcspn(basename(source), "."));
    for (int number = 1;; number++) {
        free(bare->stem);
        bare->stem = xasprintf(number == 1 ? "%s/%s.%s" : "%s/%s.%s.%d", folder,
                               *name ? name : "layout", bare->exporter->name, number);
        if (export_build(bare, error) < 0 || make_folders(folder, error) < 0)
            return -1;
        int written = 1;
        for (int i = 0; written > 0 && i < bare->paths.count; i++)
            written = write_unless_taken(bare->paths.items[i], bare->contents.items[i], error);
        if (written != 0)
            return written > 0 ? 0 : -1;
    }
}

static void print_redirection(char direction, const char *path)
{
    AUTO_FREE char *quoted = path ? shell_quote(path) : NULL;
    if (quoted)
        printf(" %c%s", direction, quoted);
}

static void print(const struct bare_line *bare)
{
    if (bare->warning)
        warn_user("%s", bare->warning);
    AUTO_FREE char *line = shell_join(&bare->line);
    fputs(line, stdout);
    print_redirection('<', bare->input);
    print_redirection('>', bare->output);
    putchar('\n');
}

static struct layout *plan_job(struct job *job, const char *topology, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    AUTO(inventory) *inventory = find_inventory(job, topology, &env, error);
    struct layout *layout = inventory ? layout_for_job(job, inventory, error) : NULL;
    if (layout && layout->warning)
        warn_user("%s", layout->warning);
    return layout;
}

static int export_line(const struct invocation *invocation, struct error *error)
{
    if (invocation->words.count == 0)
        return fail(error, EXIT_USAGE,
                    "export needs a job file or a layout file\n"
                    "  as in: dlaunch export job.yaml --to openmpi5");
    const char *source = invocation->words.items[0];
    char *const *command = invocation->words.items + 1;
    const struct exporter *exporter = exporter_named(invocation_flag(invocation, "to"), error);
    AUTO(layout) *recorded = NULL;
    if (!exporter || (layout_file_is_one(source) && !(recorded = layout_read(source, error))))
        return -1;

    const char *topology = invocation_flag(invocation, "topology");
    bool as_it_is =
        recorded && knows_its_cpus(recorded) && !topology && !invocation_flag(invocation, "hosts");
    AUTO(job) *job = as_it_is ? NULL : load_job(invocation, recorded, error);
    if (job)
        job->launcher.export_target = exporter->name;
    AUTO(layout) *planned = job ? plan_job(job, topology, error) : NULL;
    if (!as_it_is && !planned)
        return -1;

    SCOPED(bare_line)
    bare = {.exporter = exporter,
            .layout = as_it_is ? recorded : planned,
            .is_planned = !recorded,
            .inherits_threads = job && job->placement.omp_threads == OMP_THREADS_INHERIT};
    SCOPED(strlist) left_out = {0};
    if (recorded) {
        ARRAY_ADD(bare.programs, bare.program_count)->ranks = recorded->rank_count;
        strlist_extend(&bare.programs->command, command);
    } else if (export_check_keys(job, !*command, &left_out, error) < 0 ||
               add_programs(&bare, job, command, error) < 0) {
        return -1;
    }
    AUTO_FREE char *keys = strlist_join(&left_out, ", ");
    if (left_out.count > 0)
        warn_user("the exported line leaves out the job's %s", keys);
    const char *folder = invocation_flag(invocation, "dir");
    if (write_files(&bare, folder ? folder : ".", source, error) < 0)
        return -1;
    print(&bare);
    return 0;
}

const struct command export_command = {
    .name = "export",
    .synopsis = "JOB.yaml|LAYOUT.json --to LAUNCHER [--dir FOLDER] [-- COMMAND]",
    .summary = "Print a plain mpirun or srun line for a job or a layout.",
    .details =
        "The line gives the same hosts, CPUs, threads and GPUs, and does not need dlaunch.\n"
        "COMMAND replaces the job's command. A layout's line can also get its command later.",
    .operands = TAKES_WORDS,
    .flags =
        (const struct flag[]){
            {"to", "LAUNCHER", "openmpi4, openmpi5, mpich, intelmpi or srun."},
            {"dir", "FOLDER", "Where to write the files that the line needs. Default: here."},
            {"hosts", "LIST", "Other hosts than those of the file."},
            {"topology", "MACHINE", "Every host's hardware, as for plan."},
            {0},
        },
    .run = export_line,
};
