#include "shim/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "hardware/bitmap.h"
#include "spec/expansion.h"
#include "util/env.h"
#include "util/file.h"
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
                    "cannot run %s: its interpreter %s is missing\n"
                    "  correct its first line",
                    path, interpreter);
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
    SCOPED(script) script = script_read(role->script ? role->script : "");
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
    const char *name = command->argv.items[0];
    bool is_here = command->looks_in_workdir && !program_is_installed(name, env_get(env, "PATH")) &&
                   program_is_installed(name, ".");
    AUTO_FREE char *here = is_here ? path_join(".", name) : NULL;
    command->path = find_program(here ? here : name, env, error);
    return command->path ? 0 : -1;
}

void rank_command_clear(struct rank_command *command)
{
    free(TAKE(command->path));
    free(TAKE(command->mark));
    strlist_clear(&command->argv);
}

static bool is_chosen(const char *ranks, int rank)
{
    AUTO_BITMAP chosen = hwloc_bitmap_alloc_full();
    if (ranks)
        hwloc_bitmap_list_sscanf(chosen, ranks);
    return hwloc_bitmap_isset(chosen, (unsigned)rank);
}

int rank_command_wrap(struct rank_command *command, const struct wrap_spec *wrap, int rank,
                      const struct strlist *env, struct error *error)
{
    if (wrap->with.count == 0 || !is_chosen(wrap->ranks, rank))
        return 0;
    SCOPED(strlist) words = {0};
    for (int i = 0; i < wrap->with.count; i++) {
        char *word = expansion_apply_to_text(wrap->with.items[i], "wrap.with", env, error);
        if (!word)
            return -1;
        strlist_add_owned(&words, word);
    }
    strlist_extend(&words, command->argv.items);
    rank_command_clear(command);
    return rank_command_resolve(command, &(struct role){.args = words}, env, error);
}
