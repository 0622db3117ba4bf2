#include "run/prepare/job_setup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/prepare/setup_shell.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

/* $0 is the file for the result, and $1 the file with the lines, which ps must not show. The result
 * is the umask, a NUL and the environment; or the index of the line that failed. The script is one
 * line, since bash numbers the user's lines in its messages from the line that has the `eval`. */
static const char script[] =
    /* These are functions of the caller's shell, which no child inherits unless it is exported. */
    "declare -F module >/dev/null || module() {"
    "  unset -f module; local init;"
    "  for init in \"${MODULESHOME:-}/init/bash\" /etc/profile.d/{lmod,z00_lmod,modules}.sh; do"
    "    if [[ -r $init ]]; then source \"$init\"; break; fi;"
    "  done;"
    "  module \"$@\";"
    "};"
    "dlaunch_hook() { unset -f \"$1\"; eval \"$(\"${@:2}\")\"; };"
    "declare -F conda >/dev/null || conda() {"
    "  dlaunch_hook conda \"${CONDA_EXE:-conda}\" shell.bash hook; conda \"$@\";"
    "};"
    "declare -F micromamba >/dev/null || micromamba() {"
    "  dlaunch_hook micromamba \"${MAMBA_EXE:-micromamba}\" shell hook -s bash; micromamba \"$@\";"
    "};"
    "readonly dlaunch_result=$0; BASH_ARGV0=setup;"
    "dlaunch_lines=$(<\"$1\") || exit;"
    /* Not `set -e`, which the scripts that vendors ship for sourcing do not survive. After a syntax
     * error it is the `eval` that fails. dlaunch_top is unset by then, so no line is blamed. */
    "trap 'dlaunch_status=$? dlaunch_line=$LINENO; if ((${#BASH_SOURCE[@]} == 0)); then "
    "echo ${dlaunch_top:+$((dlaunch_line - dlaunch_top))} >|\"$dlaunch_result\"; "
    "exit $dlaunch_status; fi' ERR;"
    "set --; dlaunch_top=$LINENO eval -- \"$dlaunch_lines\";"
    "{ umask; printf '\\0'; /usr/bin/env -0; } >|\"$dlaunch_result\"";

/* With setup_shell, this follows the user's lines in one file, and any POSIX shell can read it. The
 * result opens with the umask and the traps, the folder, and the arguments after their number. */
static const char script_ending[] = "{ set +euvx; } 2>/dev/null\n"
                                    "{ umask; trap; printf '\\0%s' \"$(pwd)\" $# \"$@\"; "
                                    "printf '\\0'; exec /usr/bin/env -0; } >|";

/* Bash sets these for itself. */
static const char *const shell_variables[] = {"_", "PWD", "OLDPWD", "SHLVL", "dlaunch_*", NULL};

static void adopt_variables(struct job *job, const struct strlist *after)
{
    SCOPED(strlist) before = strlist_copy(environ);
    for (int i = 0; i < before.count; i++) {
        AUTO_FREE char *name = env_name(before.items[i]);
        if (!env_get(after, name) && !env_matches(name, shell_variables))
            unsetenv(name);
    }
    for (int i = 0; i < after->count; i++) {
        const char *entry = after->items[i];
        if (strlist_find(&before, entry) >= 0 || env_matches(entry, shell_variables))
            continue;
        AUTO_FREE char *name = env_name(entry);
        setenv(name, entry + strlen(name) + 1, 1);
        strlist_add(&job->forward_env, name);
        strlist_add(&job->setup_exports, name);
    }
}

static void warn_of_cd(const char *before, const struct strlist *env)
{
    const char *after = env_get(env, "PWD"), *kept = env_get(env, "JOB_FOLDER");
    /* A job may hand the folder to its command in this variable, and the command goes there. */
    if (after && kept && strcmp(after, kept) == 0)
        return;
    struct stat first, last;
    if (after && stat(before, &first) == 0 && stat(after, &last) == 0 &&
        !file_is_same(&first, &last))
        warn_user("the cd in setup does not change the ranks' working directory\n"
                  "  to run the ranks in that folder, set workdir: %s",
                  after);
}

static int explain_failure(int code, const struct strlist *lines, int index, struct error *error)
{
    fail(error, EXIT_INTERNAL, "setup failed with code %d", code);
    if (index >= 0 && index < lines->count) {
        /* The rest of the line may hold a secret, and stderr may be a file that others can read. */
        const char *line = lines->items[index] + strspn(lines->items[index], " \t");
        error_append(error, " at its line %d: %.*s ...", index + 1, (int)strcspn(line, " \t="),
                     line);
    }
    return error_append(error, "\n  no rank was started");
}

/* Returns the shell's exit code, or -1. The `result` is cut at its NULs. */
static int run_shell(const struct job *job, const char *folder, int output, struct strlist *result,
                     struct error *error)
{
    bool is_script = job->setup_shell.count > 0;
    AUTO_FREE char *result_path = NULL, *lines_path = NULL;
    AUTO_CLOSE int result_fd = file_in_memory("", &result_path);
    AUTO_FREE char *joined = strlist_join(&job->setup, "\n");
    /* A last line such as `[ -f x ] && . x` is no failure. */
    AUTO_FREE char *lines = is_script && result_path
                                ? xasprintf("%s\n\n%s%s\n", joined, script_ending, result_path)
                                : xasprintf("%s\n\n:", joined);
    AUTO_CLOSE int lines_fd = file_in_memory(lines, &lines_path);
    if (result_fd < 0 || lines_fd < 0)
        return fail(error, EXIT_INTERNAL, "cannot run setup: %s", strerror(errno));
    SCOPED(strlist) argv = strlist_copy(job->setup_shell.items);
    if (!is_script)
        STRLIST_ADD(&argv, "bash", "-c", script, result_path);
    strlist_add(&argv, lines_path);
    if (is_script)
        strlist_extend(&argv, job->setup_args.items);
    int code = setup_shell_run(argv.items, folder, is_script ? output : STDERR_FILENO, job->timeout,
                               error);
    SCOPED(buffer) text = {0};
    if (code < 0 || file_read(result_path, SIZE_MAX, &text, error) < 0)
        return -1;
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        strlist_add(result, text.data + at);
    return code;
}

/* Takes the script's folder and arguments out of the result, of which the variables are left. */
static void adopt_ending(struct job *job, const char *folder, struct strlist *result)
{
    if (strstr(result->items[0], " EXIT\n"))
        warn_user("setup has set a trap on EXIT, which dlaunch does not run\n"
                  "  put its commands in host_cleanup");
    for (int i = 0; i < job->role_count; i++)
        if (strcmp(job->roles[i].workdir, folder) == 0)
            replace_text(&job->roles[i].workdir, result->items[1]);
    int count = number_after(result->items[2], "");
    strlist_remove(result, 1);
    strlist_remove(result, 1);
    for (; count > 0 && result->count > 1; count--) {
        strlist_add(&job->roles[job->role_count - 1].args, result->items[1]);
        strlist_remove(result, 1);
    }
}

static int apply(struct job *job, int output, struct error *error)
{
    if (job->setup.count == 0)
        return 0;
    bool is_script = job->setup_shell.count > 0;
    /* The working directory need exist only where the ranks run. */
    const char *workdir = job->roles[0].workdir;
    AUTO_FREE char *folder = xstrdup(access(workdir, X_OK) == 0 ? workdir : ".");
    SCOPED(strlist) result = {0};
    int code = run_shell(job, folder, output, &result, error);
    if (code < 0)
        return -1;
    if (is_script && (code != 0 || result.count < 3))
        return fail(error, code, "setup has exited with code %d\n  no rank was started", code);
    if (code != 0)
        return explain_failure(code, &job->setup,
                               number_after(result.count > 0 ? result.items[0] : "", ""), error);
    if (result.count == 0)
        return fail(error, EXIT_INTERNAL,
                    "setup ended its shell early, so its variables cannot reach the ranks\n"
                    "  remove `exit` or `exec` from setup");

    if (is_script)
        adopt_ending(job, folder, &result);
    umask((mode_t)strtol(result.items[0], NULL, 8));
    strlist_remove(&result, 0);
    if (!is_script)
        warn_of_cd(folder, &result);
    adopt_variables(job, &result);
    return 0;
}

int job_setup_apply(struct job *job, struct error *error)
{
    return apply(job, STDOUT_FILENO, error);
}

int job_setup_apply_for_report(struct job *job, struct error *error)
{
    return apply(job, STDERR_FILENO, error);
}
