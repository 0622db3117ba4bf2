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
    }
}

static void warn_of_cd(const char *before, const struct strlist *env)
{
    const char *after = env_get(env, "PWD"), *kept = env_get(env, "JOB_FOLDER");
    /* That is how an imported script hands the folder to its command, which goes there itself. */
    if (after && kept && strcmp(after, kept) == 0)
        return;
    struct stat first, last;
    if (after && stat(before, &first) == 0 && stat(after, &last) == 0 &&
        (first.st_ino != last.st_ino || first.st_dev != last.st_dev))
        warn_user("setup's cd does not move the ranks\n  to run them there, set workdir: %s",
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

int job_setup_apply(struct job *job, struct error *error)
{
    if (job->setup.count == 0)
        return 0;
    AUTO_FREE char *joined = strlist_join(&job->setup, "\n");
    /* A last line such as `[ -f x ] && . x` is no failure. */
    AUTO_FREE char *lines = xasprintf("%s\n\n:", joined);
    AUTO_FREE char *result_path = NULL;
    AUTO_FREE char *lines_path = NULL;
    AUTO_CLOSE int result_fd = file_in_memory("", &result_path);
    AUTO_CLOSE int lines_fd = file_in_memory(lines, &lines_path);
    if (result_fd < 0 || lines_fd < 0)
        return fail(error, EXIT_INTERNAL, "cannot run setup: %s", strerror(errno));
    /* The working directory need exist only where the ranks run. */
    const char *folder = access(job->roles[0].workdir, X_OK) == 0 ? job->roles[0].workdir : ".";
    char *argv[] = {"bash", "-c", (char *)script, result_path, lines_path, NULL};
    int code = setup_shell_run(argv, folder, job->timeout, error);
    SCOPED(buffer) result = {0};
    if (code < 0 || file_read(result_path, SIZE_MAX, &result, error) < 0)
        return -1;
    const char *text = buffer_text(&result);
    if (code != 0)
        return explain_failure(code, &job->setup, number_after(text, ""), error);
    if (result.length == 0)
        return fail(error, EXIT_INTERNAL,
                    "setup left its shell early, and its variables with it\n"
                    "  take `exit` or `exec` out of it");

    umask((mode_t)strtol(text, NULL, 8));
    SCOPED(strlist) env = {0};
    for (size_t at = strlen(text) + 1; at < result.length; at += strlen(text + at) + 1)
        strlist_add(&env, text + at);
    warn_of_cd(folder, &env);
    adopt_variables(job, &env);
    return 0;
}
