#include "environment/shell_syntax.h"
#include "util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* On TERM or INT, the shell waits for its program, and then runs no further command. If the program
 * has died of the signal, the shell dies of it too. That tells dlaunch that nothing was saved. */
#define SURVIVE_SIGNALS                                                                            \
    "trap '[ $? = 143 ] && trap - TERM && kill $$; exit 143' TERM; "                               \
    "trap '[ $? = 130 ] && trap - INT && kill -INT $$; exit 130' INT; "

bool shell_is_own_word(const char *word)
{
    const char *const *words =
        NAMES("!", ".", ":", "[", "{", "alias", "break", "case", "cd", "command", "continue",
              "eval", "exec", "exit", "export", "for", "getopts", "hash", "if", "local", "read",
              "readonly", "return", "set", "shift", "source", "times", "trap", "type", "ulimit",
              "umask", "unalias", "unset", "until", "wait", "while");
    /* These are programs too, but a small system may lack them. */
    const char *const *utilities = NAMES("echo", "false", "kill", "printf", "pwd", "test", "true");
    return text_is_one_of(word, words) || text_is_one_of(word, utilities);
}

/* The parenthesis that closes the one at `text`. If there is none, the text's last character. */
static const char *closing_parenthesis(const char *text)
{
    for (int depth = 0; text[1]; text++) {
        depth += (*text == '(') - (*text == ')');
        if (depth == 0)
            break;
    }
    return text;
}

const char *shell_read_word(const char *text, struct buffer *word, bool *literal)
{
    *literal = true;
    for (char quote = 0; *text && (quote || !strchr(SHELL_BLANKS SHELL_OPERATORS, *text)); text++) {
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
    bool is_program = !shell_is_own_word(word) && !strchr(word, '=');
    script->simple = is_program;
    /* A function may be defined, or a missing program planned for. */
    if (is_program && literal && !strstr(rest, "()") && !strstr(rest, "( )") &&
        !strstr(rest, "||") && !strchr("<>", *rest ? *rest : ' '))
        script->program = xstrdup(word);
}

struct script script_read(const char *text)
{
    struct script script = {0};
    AUTO_FREE char *trimmed = xstrndup(text, trimmed_length(text));
    const char *start = trimmed + strspn(trimmed, SHELL_BLANKS);
    bool opens_command = true;
    for (const char *rest = start; *rest; rest += strspn(rest, SHELL_BLANKS)) {
        if (rest[0] == '\\' && rest[1] == '\n') {
            rest += 2;
        } else if (*rest == '#' || strchr(SHELL_OPERATORS, *rest)) {
            script.simple = script.takes_arguments = false;
            opens_command = true;
            rest = *rest == '#' ? strchrnul(rest, '\n') : rest + 1;
        } else {
            SCOPED(buffer) word = {0};
            bool literal;
            bool first = rest == start;
            rest = shell_read_word(rest, &word, &literal);
            if (first)
                note_first_word(&script, buffer_text(&word), literal, rest);
            script.needs_bash |= opens_command && strcmp(buffer_text(&word), "source") == 0;
            opens_command &= text_is_one_of(buffer_text(&word), SHELL_PREFIXES);
            if (literal)
                strlist_add(&script.words, buffer_text(&word));
            script.takes_arguments = true;
        }
    }
    return script;
}

void script_clear(struct script *script)
{
    strlist_clear(&script->words);
    free(script->program);
}

void script_command_line(const char *text, const struct strlist *arguments, struct strlist *argv)
{
    SCOPED(script) script = script_read(text);
    STRLIST_ADD(argv, script.needs_bash ? "/bin/bash" : "/bin/sh", "-c");
    strlist_addf(argv, "%s%.*s%s", script.simple ? "exec " : SURVIVE_SIGNALS,
                 (int)trimmed_length(text), text, arguments->count > 0 ? " \"$@\"" : "");
    strlist_add(argv, "sh");
    strlist_extend(argv, arguments->items);
}
