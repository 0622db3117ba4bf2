#include "environment/shell_syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/buffer.h"
#include "util/text.h"

#define BLANKS " \t"
#define OPERATORS ";&|<>()\n"

/* When stopped, the shell waits for its program, and then runs no more. */
#define SURVIVE_SIGNALS "trap 'exit 143' TERM; trap 'exit 130' INT; "

static bool is_listed(const char *word, const char *list)
{
    AUTO_FREE char *padded = xasprintf(" %s ", word);
    return strstr(list, padded);
}

static bool is_shell_word(const char *word)
{
    static const char words[] =
        " ! . : [ { alias break case cd command continue eval exec exit "
        "export for getopts hash if local read readonly return set shift "
        "source times trap type ulimit umask unalias unset until wait while ";
    /* These are programs too, but a small system may lack them. */
    static const char utilities[] = " echo false kill printf pwd test true ";
    return is_listed(word, words) || is_listed(word, utilities);
}

/* The one that matches the opening one at `text`; else the last character. */
static const char *closing_parenthesis(const char *text)
{
    for (int depth = 0; text[1]; text++) {
        depth += (*text == '(') - (*text == ')');
        if (depth == 0)
            break;
    }
    return text;
}

/* Reads one word, without its quotes. `*literal` tells whether the shell would leave it so. */
static const char *read_word(const char *text, struct buffer *word, bool *literal)
{
    *literal = true;
    for (char quote = 0; *text && (quote || !strchr(BLANKS OPERATORS, *text)); text++) {
        if (*text == quote) {
            quote = 0;
        } else if (quote != '\'' && text[0] == '$' && text[1] == '(') {
            *literal = false;
            text = closing_parenthesis(text + 1);
        } else if (!quote && strchr("'\"", *text)) {
            quote = *text;
        } else {
            if (quote != '\'' && *text == '\\' && text[1])
                text++;
            else if (quote != '\'' && strchr(quote ? "$`" : "$`*?[~", *text))
                *literal = false;
            buffer_add(word, text, 1);
        }
    }
    return text;
}

static size_t trimmed_length(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return length;
}

static void note_first_word(struct script *script, const char *word, bool literal, const char *rest)
{
    bool is_program = !is_shell_word(word) && !strchr(word, '=');
    script->simple = is_program;
    /* A function may be defined, or a missing program planned for. */
    if (is_program && literal && !strstr(rest, "()") && !strstr(rest, "( )") &&
        !strstr(rest, "||") && !strchr("<>", *rest ? *rest : ' '))
        script->program = xstrdup(word);
}

/* The search for a script's `overwrites`. It gives up at anything that could tell ranks apart. */
struct overwrite_search {
    bool gave_up;
    bool in_builtin; /* such as `echo done >flag`, which writes the same from every rank */
    bool in_cd;
    bool expects_target;
    bool after_redirection;
};

static void search_operator(struct overwrite_search *search, const char *start, const char *at)
{
    bool follows_arrow = at > start && at[-1] == '>';
    bool follows_input = at > start && at[-1] == '<';
    /* >> appends and >&2 names no file, but >| is like >. A here-document may hold any text. */
    search->expects_target = follows_arrow ? *at == '|' : *at == '>' && !follows_input;
    search->after_redirection = strchr("<>", *at) || follows_arrow || follows_input;
    search->gave_up |= text_starts_with(at, "<<") || text_starts_with(at, "||");
}

static void search_word(struct overwrite_search *search, struct script *script, const char *word,
                        bool literal, bool opens_command)
{
    bool is_device = text_starts_with(word, "/dev/") && !text_starts_with(word, "/dev/shm/");
    if (search->after_redirection) {
        if (search->expects_target && literal && !is_device && !search->gave_up &&
            !search->in_builtin && !script->overwrites)
            script->overwrites = xstrdup(word);
    } else if (opens_command) {
        search->gave_up |= is_listed(word, " [ [[ test if case while until . source eval ");
        search->in_builtin = is_listed(word, " : echo printf true ");
        search->in_cd = is_listed(word, " cd pushd ");
    } else {
        search->gave_up |= search->in_cd && !literal;
    }
    search->expects_target = search->after_redirection = false;
}

void script_read(struct script *script, const char *text)
{
    *script = (struct script){0};
    AUTO_FREE char *trimmed = xstrndup(text, trimmed_length(text));
    const char *start = trimmed + strspn(trimmed, BLANKS);
    bool opens_command = true;
    struct overwrite_search search = {0};
    for (const char *rest = start; *rest; rest += strspn(rest, BLANKS)) {
        if (rest[0] == '\\' && rest[1] == '\n') {
            rest += 2;
        } else if (*rest == '#' || strchr(OPERATORS, *rest)) {
            script->simple = script->takes_arguments = false;
            opens_command = true;
            search_operator(&search, start, rest);
            rest = *rest == '#' ? strchrnul(rest, '\n') : rest + 1;
        } else {
            SCOPED(buffer) word = {0};
            bool literal;
            bool first = rest == start;
            rest = read_word(rest, &word, &literal);
            if (first)
                note_first_word(script, buffer_text(&word), literal, rest);
            search_word(&search, script, buffer_text(&word), literal, opens_command);
            script->needs_bash |= opens_command && strcmp(buffer_text(&word), "source") == 0;
            opens_command &=
                is_listed(buffer_text(&word), " ! { do elif else if then until while ");
            if (literal)
                strlist_add(&script->words, buffer_text(&word));
            script->takes_arguments = true;
        }
    }
}

void script_clear(struct script *script)
{
    strlist_clear(&script->words);
    free(script->program);
    free(script->overwrites);
}

void script_command_line(const char *text, const struct strlist *arguments, struct strlist *argv)
{
    SCOPED(script) script;
    script_read(&script, text);
    STRLIST_ADD(argv, script.needs_bash ? "/bin/bash" : "/bin/sh", "-c");
    strlist_addf(argv, "%s%.*s%s", script.simple ? "exec " : SURVIVE_SIGNALS,
                 (int)trimmed_length(text), text, arguments->count > 0 ? " \"$@\"" : "");
    strlist_add(argv, "sh");
    strlist_extend(argv, arguments->items);
}
