#include "environment/overwrite.h"

#include <stdlib.h>
#include <string.h>

#include "environment/shell_syntax.h"

#include "spec/expansion.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

#define DIGITS "0123456789"

/* Whether something is the same in every rank. */
enum variation { SAME, MAY_DIFFER, DIFFERS };

enum command_kind { NO_COMMAND_YET, PROGRAM, TEE, CD, BUILTIN };

struct search {
    struct overwrite *found;
    enum variation course; /* of the folder and the branches that the ranks have taken so far */
    bool variables_differ; /* the job has set a variable from the rank */
    char *folder;          /* after a `cd`, or NULL */
    int program_count;     /* in which a pipeline counts once */
    bool pipeline_has_program;
    bool redirects_others; /* the command is `exec` or a group's end */
    bool steers;           /* the command's words decide what runs next, or where */
    bool document_follows; /* a here-document starts on the next line */
    enum command_kind command;
};

struct word {
    char *spelling;
    struct buffer text;
    enum variation variation;
};

static void word_clear(struct word *word)
{
    free(word->spelling);
    buffer_clear(&word->text);
}

static bool tells_ranks_apart(const char *text)
{
    const char *const *signs =
        NAMES("RANK", "$rank", "${rank", "PROCID", "LOCALID", "NODEID", "NODENAME", "PMI_ID",
              "GPUS", "VISIBLE_DEVICES", "HOSTNAME", "hostname", "uname", "DLAUNCH_SCRATCH",
              "TMPDIR", "mktemp", "RANDOM", "$$", "BASHPID");
    return text_contains_any(text, signs) && strpbrk(text, "$`");
}

static enum variation variation_of(const struct search *search, const char *spelling)
{
    if (tells_ranks_apart(spelling))
        return DIFFERS;
    for (const char *at = spelling; (at = strpbrk(at, "$`")); at++) {
        const char *start = at + 1 + (at[1] == '{');
        AUTO_FREE char *name = xstrndup(start, variable_name_length(start));
        if (!env_matches(name, NAMES("PWD", "HOME", "USER", "DLAUNCH_JOB_ID", "SLURM_JOB_ID",
                                     "SLURM_SUBMIT_DIR")))
            return search->variables_differ ? DIFFERS : MAY_DIFFER;
    }
    return SAME;
}

static const char *read_word(const struct search *search, const char *text, struct word *word)
{
    bool literal;
    const char *end = shell_read_word(text, &word->text, &literal);
    word->spelling = xstrndup(text, (size_t)(end - text));
    word->variation = literal ? SAME : variation_of(search, word->spelling);
    return end;
}

static void note_course(struct search *search, enum variation variation)
{
    if (variation > search->course)
        search->course = variation;
}

static char *path_of(const struct search *search, const struct word *word)
{
    const char *text = buffer_text(&word->text);
    return search->folder && !strchr("$~", *text) ? path_join(search->folder, text) : xstrdup(text);
}

/* A file that only a builtin writes is harmless: `echo done >flag` writes the same from every rank.
 * Of several files, the last one for stdout is the likeliest to be the main program's. */
static void note_file(struct search *search, const struct word *file, bool is_stderr)
{
    struct overwrite *found = search->found;
    const char *text = buffer_text(&file->text);
    bool is_device = text_starts_with(text, "/dev/") && !text_starts_with(text, "/dev/shm/");
    bool from_program = search->pipeline_has_program || search->redirects_others;
    bool is_own = search->course == DIFFERS || file->variation == DIFFERS;
    if (!*text || is_device || !from_program || is_own || (is_stderr && found->word))
        return;
    overwrite_clear(found);
    *found = (struct overwrite){.word = xstrdup(file->spelling),
                                .path = path_of(search, file),
                                .is_stderr = is_stderr,
                                .certain = !is_stderr && search->course == SAME &&
                                           file->variation == SAME};
}

/* Descriptors above 2 get no output, and are mostly locks, as in `(flock 9; ...) 9>lock`. */
static const char *read_redirection(struct search *search, const char *text)
{
    const char *arrow = text + strspn(text, DIGITS);
    long descriptor = arrow > text ? strtol(text, NULL, 10) : 1;
    AUTO_FREE char *sign = xstrndup(arrow, strspn(arrow, "<>&|"));
    const char *rest = arrow + strlen(sign);
    SCOPED(word) file = {0};
    rest = read_word(search, rest + strspn(rest, SHELL_BLANKS), &file);
    if (text_is_one_of(sign, NAMES(">", ">|", "&>")) && (descriptor == 1 || descriptor == 2))
        note_file(search, &file, descriptor == 2);
    search->document_follows |= strcmp(sign, "<<") == 0;
    return rest;
}

static const char *read_operator(struct search *search, const char *text)
{
    bool is_or = text_starts_with(text, "||");
    bool is_pipe = !is_or && *text == '|';
    /* Within (( )) and in a here-document, a > is no redirection, so no more files are noted. */
    if (text_starts_with(text, "((") || (search->document_follows && *text == '\n'))
        note_course(search, DIFFERS);
    if (is_or)
        note_course(search, MAY_DIFFER);
    search->pipeline_has_program &= is_pipe || *text == '(';
    search->redirects_others = *text == ')';
    search->steers = false;
    search->command = NO_COMMAND_YET;
    return text + (is_or || text_starts_with(text, "|&") ? 2 : 1);
}

static void open_command(struct search *search, const char *name, const char *rest)
{
    if (text_is_one_of(name, NAMES("if", "elif", "while", "until", "[", "[[", "test", "case", ".",
                                   "source", "eval"))) {
        note_course(search, MAY_DIFFER);
        search->steers = true;
    }
    search->redirects_others = text_is_one_of(name, NAMES("exec", "}", "done", "fi", "esac"));
    if (text_is_one_of(name, SHELL_PREFIXES) || search->redirects_others || strchr(name, '='))
        return;
    if (text_is_one_of(name, NAMES("cd", "pushd"))) {
        search->command = CD;
        search->steers = true;
    } else if (strcmp(name, "tee") == 0) {
        AUTO_FREE char *arguments = xstrndup(rest, strcspn(rest, SHELL_OPERATORS));
        bool appends = env_matches(arguments, NAMES("* -a*", "* --a*", "* -?a*"));
        search->command = appends ? BUILTIN : TEE;
    } else if (shell_is_own_word(name) || text_is_one_of(name, NAMES("[[", "module"))) {
        search->command = BUILTIN;
    } else {
        search->command = PROGRAM;
        search->program_count += !search->pipeline_has_program;
        search->pipeline_has_program = true;
    }
}

static const char *read_command_word(struct search *search, const char *text)
{
    SCOPED(word) word = {0};
    const char *rest = read_word(search, text, &word);
    if (search->steers)
        note_course(search, word.variation);
    if (search->command != PROGRAM && word.variation == DIFFERS)
        search->variables_differ = true;
    if (search->command == NO_COMMAND_YET) {
        open_command(search, buffer_text(&word.text), rest);
    } else if (search->command == TEE && *text != '-') {
        note_file(search, &word, false);
    } else if (search->command == CD && *text != '-') {
        char *folder = path_of(search, &word);
        free(search->folder);
        search->folder = folder;
    }
    return rest;
}

static void search_text(struct search *search, const char *text)
{
    for (const char *rest = text; *(rest += strspn(rest, SHELL_BLANKS));) {
        char after_digits = rest[strspn(rest, DIGITS)];
        if (text_starts_with(rest, "\\\n"))
            rest += 2;
        else if (*rest == '#')
            rest = strchrnul(rest, '\n');
        else if (after_digits == '<' || after_digits == '>' || text_starts_with(rest, "&>"))
            rest = read_redirection(search, rest);
        else if (strchr(SHELL_OPERATORS, *rest))
            rest = read_operator(search, rest);
        else
            rest = read_command_word(search, rest);
    }
}

/* The index of TEXT in `sh -c TEXT`, wherever that is among the words; or 0. */
static int find_shell_text(const struct strlist *words)
{
    for (int i = 2; i < words->count; i++)
        if (text_is_one_of(basename(words->items[i - 2]), NAMES("sh", "bash", "dash", "zsh")) &&
            env_matches(words->items[i - 1], NAMES("-c", "-[!-]*c")))
            return i;
    return 0;
}

struct overwrite overwrite_find(const struct role *role)
{
    struct overwrite found = {0};
    struct search search = {.found = &found};
    for (int i = 0; i < role->env.count; i++)
        search.variables_differ |= tells_ranks_apart(strchrnul(role->env.items[i], '='));
    const char *text = role->script ? role->script : "";
    search_text(&search, text);
    SCOPED(script) script = script_read(text);
    strlist_extend(&script.words, role->args.items);
    int inner = found.word ? 0 : find_shell_text(&script.words);
    if (inner) {
        /* What surrounds the shell may give each rank a folder of its own. */
        bool stands_alone = inner == 2 && (script.simple || !role->script);
        note_course(&search, stands_alone ? SAME : MAY_DIFFER);
        read_operator(&search, ";");
        search.program_count = 0;
        search_text(&search, script.words.items[inner]);
    }
    found.certain &= search.program_count == 1;
    free(search.folder);
    return found;
}

void overwrite_clear(struct overwrite *found)
{
    free(found->word);
    free(found->path);
}
