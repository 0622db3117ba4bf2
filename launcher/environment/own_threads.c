#include "environment/own_threads.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/shell_syntax.h"
#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

/* A long tail of words is data, and not worth a look at the file system for each. */
enum { WORD_LIMIT = 256, DEPTH_LIMIT = 3 };

/* What stands between words in the shell, and in the lists of other languages. */
#define SEPARATORS " \t\r\"',;&|()[]=\\"

/* The options are looked for as text, since they are as often put in a variable or a function as
 * beside the program's name. */
struct search {
    const char *folder;           /* where the last `cd` leads */
    int word_counts[DEPTH_LIMIT]; /* apart, so that a long wrapper script hides no later word */
    bool names_mdrun;
    bool has_thread_option;
    bool has_fixed_ntomp; /* -ntomp and a number */
    bool reads_variable;  /* the count may then be that of OMP_NUM_THREADS itself */
};

static void note_option(struct search *search, const char *word, const char *value)
{
    const char *option = word + text_starts_with(word, "--");
    bool is_ntomp = strcmp(option, "-ntomp") == 0;
    /* Each of several thread-MPI ranks would take all the threads that the variable gives. */
    bool is_divided = strcmp(option, "-ntmpi") == 0 && strcmp(value, "1") != 0;
    search->has_thread_option |= is_ntomp || is_divided || strcmp(option, "-nt") == 0;
    search->has_fixed_ntomp |= is_ntomp && isdigit((unsigned char)*value);
}

/* A command that only prints the variable gives mdrun no count. */
static bool only_prints_variable(const char *line)
{
    SCOPED(strlist) commands = strlist_of_pieces(line, ";&|");
    for (int i = 0; i < commands.count; i++) {
        const char *command = commands.items[i] + strspn(commands.items[i], " \t");
        bool prints = text_matches_any(command, NAMES("echo *", "printf *", "print(*"));
        if (strstr(command, "OMP_NUM_THREADS") && (!prints || strstr(command, "-nt")))
            return false;
    }
    return true;
}

static void note_line(struct search *search, const char *line)
{
    SCOPED(strlist) words = strlist_of_pieces(line, SEPARATORS);
    for (int i = 0; i < words.count && words.items[i][0] != '#'; i++) {
        const char *word = words.items[i];
        search->names_mdrun |= strcasestr(word, "mdrun") != NULL;
        search->reads_variable |= strstr(word, "OMP_NUM_THREADS") && !only_prints_variable(line);
        note_option(search, word, i + 1 < words.count ? words.items[i + 1] : "");
    }
}

static void note_text(struct search *search, const char *text)
{
    SCOPED(strlist) lines = strlist_of_pieces(text, "\n");
    for (int i = 0; i < lines.count; i++)
        note_line(search, lines.items[i]);
}

static void follow_words(struct search *search, const struct strlist *words, int depth);

static void examine_script(struct search *search, const char *word, const char *before, int depth)
{
    bool is_command = depth == 0 && !*before;
    bool is_shell = env_matches(word, NAMES("*.sh")) ||
                    env_matches(before, NAMES("sh", "bash", "*/sh", "*/bash", "source", "."));
    bool is_named_script = is_shell || env_matches(word, NAMES("*.py"));
    AUTO_FREE char *path = path_join(search->folder, word);
    AUTO_FREE char *text =
        is_named_script || access(path, X_OK) == 0 ? file_read_start(path) : NULL;
    if (!text && (is_command || is_shell) && !strchr(word, '/')) {
        AUTO_FREE char *program = program_find(word, getenv("PATH"));
        text = program ? file_read_start(program) : NULL;
    }
    if (!text || !(is_named_script || text_starts_with(text, "#!")))
        return;
    note_text(search, text);
    AUTO_FREE char *first_line = xstrndup(text, strcspn(text, "\n"));
    if (is_shell || (text_starts_with(first_line, "#!") && strstr(first_line, "sh"))) {
        SCOPED(script) script = script_read(text);
        follow_words(search, &script.words, depth + 1);
    }
}

static void follow_words(struct search *search, const struct strlist *words, int depth)
{
    const char *callers_folder = search->folder;
    AUTO_FREE char *entered = NULL;
    for (int i = 0; i < words->count && depth < DEPTH_LIMIT; i++) {
        const char *word = words->items[i];
        const char *before = i > 0 ? words->items[i - 1] : "";
        if (word[0] == '-')
            continue;
        if (++search->word_counts[depth] > WORD_LIMIT)
            break;
        AUTO_FREE char *folder = strcmp(before, "cd") == 0 ? path_join(search->folder, word) : NULL;
        if (folder && access(folder, X_OK) == 0) {
            free(entered);
            search->folder = entered = TAKE(folder);
        } else if (strcmp(before, "-c") == 0 && strpbrk(word, " \n")) {
            SCOPED(script) script = script_read(word);
            follow_words(search, &script.words, depth + 1);
        } else {
            examine_script(search, word, before, depth);
        }
    }
    search->folder = callers_folder;
}

bool role_states_own_threads(const struct role *role)
{
    struct search search = {.folder = role->workdir ? role->workdir : "."};
    const char *command = role->script ? role->script : "";
    AUTO_FREE char *arguments = strlist_join(&role->args, " ");
    AUTO_FREE char *variables = strlist_join(&role->env, "\n");
    AUTO_FREE char *text = xasprintf("%s %s\n%s", command, arguments, variables);
    note_text(&search, text);

    SCOPED(script) script = script_read(command);
    strlist_extend(&script.words, role->args.items);
    follow_words(&search, &script.words, 0);
    return search.names_mdrun && search.has_thread_option &&
           (search.has_fixed_ntomp || !search.reads_variable);
}
