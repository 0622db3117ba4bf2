#include "shim/container.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "containers/container.h"
#include "environment/shell_syntax.h"
#include "relay/host.h"
#include "spec/expansion.h"
#include "util/env.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/text.h"

enum { COPY_LIMIT = 1 << 30 };

/* Some runtimes let a container have all CPUs. */
static const char keep_cpus[] =
    "while read -r dlaunch_key dlaunch_has && [ \"$dlaunch_key\" != Cpus_allowed_list: ]; do :; "
    "done </proc/self/status\n"
    "if [ \"$dlaunch_has\" != \"$dlaunch_cpus\" ] && ! taskset -cp \"$dlaunch_cpus\" $$ "
    ">/dev/null; then\n"
    "  echo \"dlaunch-shim: the container runs on CPUs $dlaunch_has, not $dlaunch_cpus\" >&2\n"
    "  exit 125\n"
    "fi\n";

/* A program that cannot be run is left in a note, so that the job has one message for all ranks. */
#define NOTE_SUFFIX ".lacks"
static const char define_need[] =
    "dlaunch_need() {\n"
    "  case $1 in */*) [ -f \"$1\" ] && [ -x \"$1\" ] ;; *) command -v \"$1\" >/dev/null ;; esac "
    "&& return\n"
    "  printf %s \"$1\" >\"$dlaunch_note\"\n"
    "  case $1 in */*) [ ! -e \"$1\" ] || exit 126 ;; esac\n"
    "  exit 127\n"
    "}\n"
    "dlaunch_note=$0" NOTE_SUFFIX "\n";

/* The script empties itself, as the sign that the runtime has done starting. */
static const char become_program[] = "dlaunch_need \"$1\"; : >\"$0\"; exec \"$@\"\n";

static const char *script_of(const char *mark)
{
    return strchr(mark, '=') + 1;
}

bool container_is_starting(const char *mark)
{
    struct stat script;
    return mark && stat(script_of(mark), &script) == 0 && script.st_size > 0;
}

int container_check_exit(const char *mark, int exit_code, struct error *error)
{
    AUTO_FREE char *path = mark ? xasprintf("%s" NOTE_SUFFIX, script_of(mark)) : NULL;
    SCOPED(buffer) name = {0};
    if (!path || file_read(path, COPY_LIMIT, &name, error) < 0)
        return 0;
    if (exit_code == EXIT_NOT_RUNNABLE)
        return fail(error, exit_code,
                    "cannot run %s in the image\n  it must be a file, and executable",
                    buffer_text(&name));
    return fail(error, EXIT_NOT_FOUND,
                "command not found in the image: %s\n"
                "  the image has its own PATH; container.mounts brings in the host's folders",
                buffer_text(&name));
}

static void add_variable(struct buffer *script, const char *name, const char *value, bool yields)
{
    AUTO_FREE char *quoted = shell_quote(value);
    if (yields)
        buffer_printf(script, "[ \"${%s+set}\" ] || ", name);
    buffer_printf(script, "export %s=%s\n", name, quoted);
}

/* These variables lead to the host's software, or a shell refuses to set them. */
static bool stays_outside(const char *entry)
{
    return env_matches(entry, NAMES("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "_", "BASHOPTS",
                                    "SHELLOPTS", "UID", "EUID", "PPID", "OPTIND", "IFS")) ||
           env_matches(entry, container_host_variables);
}

/* A variable that dlaunch, the launcher or the job has set wins over the image's own. A variable
 * that merely comes from the caller's environment does not. */
static void add_variables(struct buffer *script, const struct strlist *env,
                          const struct forwarding *callers, const struct strlist *job_env)
{
    for (int i = 0; i < env->count; i++) {
        const char *entry = env->items[i];
        AUTO_FREE char *name = env_name(entry);
        size_t length = strlen(name);
        bool is_stated =
            env_get(job_env, name) || env_matches(entry, NAMES("*_VISIBLE_DEVICES", "OMP_*"));
        bool is_name = length > 0 && variable_name_length(name) == length;
        if (!is_name || !entry[length] || (!is_stated && stays_outside(entry)))
            continue;
        add_variable(script, name, entry + length + 1,
                     !is_stated && (strlist_find(&callers->variables, entry) >= 0 ||
                                    strlist_find(&callers->at_origin, entry) >= 0));
    }
}

/* A long job map is a file under this process's /proc, which a container cannot open. So the rank
 * gets a copy. */
static int add_copies(struct buffer *script, const struct strlist *env, const char *stem,
                      struct error *error)
{
    for (int i = 0; i < env->count; i++) {
        if (!env_matches(env->items[i], NAMES("DLAUNCH_HOSTS_FILE", "DLAUNCH_TASKMAP_FILE",
                                              "DLAUNCH_LOCAL_PEERS_FILE")))
            continue;
        AUTO_FREE char *name = env_name(env->items[i]);
        AUTO_FREE char *copy = xasprintf("%s.%s", stem, name);
        SCOPED(buffer) content = {0};
        if (file_read(env_get(env, name), COPY_LIMIT, &content, error) < 0 ||
            file_create(copy, 0600, buffer_text(&content), error) < 0)
            return -1;
        add_variable(script, name, copy, false);
    }
    return 0;
}

static void add_cpus(struct buffer *script)
{
    SCOPED(buffer) status = proc_read_file(getpid(), "status");
    const char *cpus = text_after(buffer_text(&status), "Cpus_allowed_list:\t");
    if (cpus)
        buffer_printf(script, "dlaunch_cpus=%.*s\n%s", (int)strcspn(cpus, "\n"), cpus, keep_cpus);
}

/* A runtime may change the limits, so the script sets them again. That fails in silence for a limit
 * above the hard one, since dlaunch has already warned of it. */
static void add_limits(struct buffer *script, const struct briefing *briefing)
{
    static const struct {
        int kind;
        char option;
        uint64_t unit;
    } limits[] = {
        {LIMIT_STACK, 's', 1024}, {LIMIT_OPEN_FILES, 'n', 1}, {LIMIT_LOCKED_MEMORY, 'l', 1024}};
    for (size_t i = 0; i < LENGTH_OF(limits); i++) {
        uint64_t limit = briefing->limits[limits[i].kind];
        AUTO_FREE char *value = limit == LIMIT_UNLIMITED
                                    ? xstrdup("unlimited")
                                    : xasprintf("%" PRIu64, limit / limits[i].unit);
        buffer_printf(script, "ulimit -S -%c %s 2>/dev/null\n", limits[i].option, value);
    }
    buffer_printf(script, "umask %03o\n", (unsigned)briefing->file_mask);
}

/* The command may begin with a shell or a wrapper, so the role's own program is checked too. */
static void add_start(struct buffer *script, const struct role *role)
{
    AUTO_FREE char *workdir = shell_quote(role->workdir);
    buffer_printf(script, "cd %s || exit 126\n%s", workdir, define_need);
    SCOPED(script) syntax = script_read(role->script ? role->script : "");
    const char *program = role->script ? syntax.program : role->args.items[0];
    if (program) {
        AUTO_FREE char *quoted = shell_quote(program);
        buffer_printf(script, "dlaunch_need %s\n", quoted);
    }
    buffer_add_text(script, become_program);
}

int container_enclose(struct preparation *preparation, struct error *error)
{
    const struct briefing *briefing = preparation->briefing;
    const struct role *role = preparation->role;
    struct rank_command *command = &preparation->command;
    struct strlist *env = &preparation->env;
    AUTO_FREE char *path = xasprintf("%s/.rank-%d.sh", preparation->scratch, preparation->rank);
    SCOPED(buffer) script = {0};
    for (const char *const *name = container_host_variables; *name; name++)
        buffer_printf(&script, "unset %s\n", *name);
    buffer_add_text(&script, "export PATH\n");
    add_variables(&script, env, &briefing->forwarding, &role->env);
    add_variable(&script, "DLAUNCH_CONTAINER", path, false);
    if (text_to_int(env_get(env, "PMI_FD"), 0, INT_MAX, &command->pmi_fd))
        buffer_printf(&script, "export PMI_FD=%d\n", CONTAINER_PMI_FD);
    add_cpus(&script);
    if (add_copies(&script, env, path, error) < 0)
        return -1;
    add_limits(&script, briefing);
    buffer_add_text(&script, container_library_settings);
    add_start(&script, role);

    host_restore_paths(env, briefing);
    SCOPED(strlist) argv = {0};
    if (file_create(path, 0600, buffer_text(&script), error) < 0 ||
        container_command_line(&briefing->container, role->workdir, env, &argv, error) < 0)
        return -1;
    STRLIST_ADD(&argv, "/bin/sh", path);
    strlist_extend(&argv, command->argv.items);
    rank_command_clear(command);
    command->argv = strlist_copy(argv.items);
    command->path = xstrdup(argv.items[0]);
    command->mark = xasprintf("DLAUNCH_CONTAINER=%s", path);
    return 0;
}
