#include "shim/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "containers/container.h"
#include "environment/shell_syntax.h"
#include "protocol/rlimits.h"
#include "util/child.h"
#include "util/env.h"
#include "util/program.h"
#include "util/text.h"

static int check_interpreter(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[256] = {0};
    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 2 || !text_starts_with(line, "#!"))
        return 0;
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r'))
        return fail(error, EXIT_NOT_RUNNABLE,
                    "cannot run %s: its lines end in CRLF\n  save it with Unix line ends", path);
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t")] = '\0';
    if (*interpreter && access(interpreter, X_OK) < 0)
        return fail(error, EXIT_NOT_RUNNABLE,
                    "cannot run %s: its interpreter %s is missing\n  mend its first line", path,
                    interpreter);
    return 0;
}

static char *find_program(const char *name, const struct strlist *env, struct error *error)
{
    AUTO_FREE char *path = program_find(name, env_get(env, "PATH"));
    if (path)
        return check_interpreter(path, error) == 0 ? TAKE(path) : NULL;
    if (errno != ENOENT)
        fail(error, EXIT_NOT_RUNNABLE, "cannot run %s: %s\n  %s", name, strerror(errno),
             errno == EACCES ? "make it executable with chmod +x" : "name a program in command");
    else if (strchr(name, '/'))
        fail(error, EXIT_NOT_FOUND,
             "command not found: %s\n  it must exist on every host; a relative path starts at "
             "workdir",
             name);
    else if (access(name, X_OK) == 0)
        fail(error, EXIT_NOT_FOUND,
             "command not found: %s\n  write ./%s for the one in the working directory", name,
             name);
    else
        fail(error, EXIT_NOT_FOUND,
             "command not found: %s\n  install it on every host, or add its folder to PATH", name);
    return NULL;
}

int rank_command_resolve(struct rank_command *command, const struct role *role,
                         const struct strlist *env, struct error *error)
{
    SCOPED(script) script;
    script_read(&script, role->script ? role->script : "");
    if (role->script) {
        command->compound = !script.simple;
        script_command_line(role->script, &role->args, &command->argv);
    } else {
        strlist_extend(&command->argv, role->args.items);
    }
    if (command->in_image)
        return 0;
    AUTO_FREE char *found = script.program ? find_program(script.program, env, error) : NULL;
    if (script.program && !found)
        return -1;
    command->path = find_program(command->argv.items[0], env, error);
    return command->path ? 0 : -1;
}

void rank_command_clear(struct rank_command *command)
{
    free(TAKE(command->path));
    free(TAKE(command->mark));
    strlist_clear(&command->argv);
}

/* With attach, the program's stdin is a terminal that controls no session yet. */
static bool is_new_terminal(int fd)
{
    return isatty(fd) && tcgetpgrp(fd) < 0;
}

static void prepare_program(const void *context)
{
    const struct rank_command *command = context;
    if (is_new_terminal(STDIN_FILENO))
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    prctl(PR_SET_PTRACER, (unsigned long)command->tracer, 0, 0, 0);
    if (command->pmi_fd)
        dup2(command->pmi_fd, CONTAINER_PMI_FD);
    if (command->limits)
        rlimits_apply(command->limits);
}

pid_t rank_command_start(const struct rank_command *command, const struct strlist *env,
                         const int streams[3], struct error *error)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct child_spec spec = {.argv = command->argv.items,
                              .path = command->path,
                              .env = env->items,
                              .like_a_shell = true,
                              .prepare = prepare_program,
                              .context = command,
                              .streams = streams,
                              .grouping = is_new_terminal(streams[0]) ? CHILD_IN_NEW_SESSION
                                                                      : CHILD_IN_NEW_GROUP,
                              .death_signal = SIGKILL};
    struct child child;
    return child_start(&child, &spec, error) < 0 ? -1 : child.pid;
}
