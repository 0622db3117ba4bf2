#include "run/prepare/inner_launcher.h"

#include <stdlib.h>
#include <string.h>

#include "environment/shell_syntax.h"
#include "importers/importer.h"
#include "importers/script_reader.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

/* NULL unless `name` is a shell script. */
static char *read_shell_script(const char *name, const char *workdir, bool is_given_to_shell)
{
    bool is_path = is_given_to_shell || strchr(name, '/');
    AUTO_FREE char *path = is_path ? path_join(workdir, name) : program_find(name, getenv("PATH"));
    AUTO_FREE char *text = path ? file_read_start(path) : NULL;
    if (!text)
        return NULL;
    AUTO_FREE char *first_line = xstrndup(text, strcspn(text, "\r\n"));
    bool names_shell = text_matches_any(first_line, NAMES("#!*sh", "#!*sh *"));
    return is_given_to_shell || names_shell ? TAKE(text) : NULL;
}

static void examine_role(const struct role *role, int rank_count)
{
    SCOPED(script) command = script_read(role->script ? role->script : "");
    strlist_extend(&command.words, role->args.items);
    if (rank_count < 2 || command.words.count == 0)
        return;
    char *const *words = command.words.items;
    bool is_given_to_shell = words[1] && text_is_one_of(basename(*words), NAMES("sh", "bash"));
    const char *name = is_given_to_shell ? words[1] : words[0];
    AUTO_FREE char *text = read_shell_script(name, role->workdir, is_given_to_shell);
    if (!text)
        return;

    /* The reader finds the launch even in a script that could not be imported. */
    struct source source = {.name = (char *)name, .text = text};
    SCOPED(script_reading) reading = {0};
    script_read_to_launch(&reading, &source, &(struct error){0});
    char *const *launch =
        reading.launch.start ? &reading.launch.words.items[reading.launcher] : NULL;
    if (!launch || !words_name_launcher(launch))
        return;
    warn_user("each of the %d ranks runs %.200s, which starts %.80s itself on line %d\n"
              "  to launch once, put dlaunch in front of %.80s in the script, and run the script "
              "directly",
              rank_count, name, basename(*launch),
              source_locate(&source, (size_t)(reading.launch.start - text)).line + 1,
              basename(*launch));
}

void warn_of_inner_launcher(const struct job *job, int rank_count)
{
    FOR_EACH (role, job->roles, job->role_count)
        examine_role(role, role->ranks > 0 ? role->ranks : rank_count);
}
