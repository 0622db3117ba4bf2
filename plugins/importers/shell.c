#include "importers/shell.h"

#include <ctype.h>
#include <string.h>

#include "spec/expansion.h"
#include "util/env.h"
#include "util/text.h"

enum { NESTING_LIMIT = 64, EXPANDED_LIMIT = 64 << 10 };

struct word {
    const char *next;
    const struct strlist *variables;
    struct shell_command *command;
    struct strlist *list; /* where the word goes, or the several that a variable makes of it */
    struct buffer text;
    bool begun;
    bool splits; /* false in an assignment */
    size_t expanded;
};

static void end_word(struct word *word)
{
    if (word->begun)
        strlist_add_owned(word->list, buffer_take(&word->text));
    word->begun = false;
}

static void add(struct word *word, const char *text, size_t length)
{
    buffer_add(&word->text, text, length);
    word->begun = true;
}

static void defer(struct word *word, const char *end, bool quoted)
{
    AUTO_FREE char *syntax = xstrndup(word->next, (size_t)(end - word->next));
    if (text_contains_any(syntax, NAMES("=", "++", "--")) &&
        text_matches_any(syntax, NAMES("${*", "*((*", "$[[]*")))
        buffer_printf(&word->command->arithmetic, "%s ", syntax);
    const char *quote = quoted ? "\"" : "";
    if (word->variables)
        buffer_add_text(&word->text, UNKNOWN);
    else
        buffer_printf(&word->text, DEFERRED("%s%s%s"), quote, syntax, quote);
    word->begun = true;
    word->next = end;
}

/* What follows the quote or bracket that `text` opens; NULL if it is never closed. */
static const char *skip_enclosed(const char *text, bool escapes, int depth)
{
    const char *bracket = strchr("({[", *text);
    char open = *text, close = (char)(!bracket ? open : open == '(' ? ')' : open + 2);
    for (text++; text && *text && depth < NESTING_LIMIT;) {
        if (*text == close)
            return text + 1;
        if (escapes && *text == '\\' && text[1])
            text += 2;
        else if (open == '(' && *text == '#' && isspace((unsigned char)text[-1]))
            text = strchrnul(text, '\n');
        else if (open != '\'' && *text == '$' && text[1] && strchr(bracket ? "({'" : "({", text[1]))
            text = skip_enclosed(text + 1, true, depth + 1);
        else if (bracket ? *text == open || strchr("'\"`", *text) : open == '"' && *text == '`')
            text = skip_enclosed(text, *text != '\'', depth + 1);
        else
            text++;
    }
    return NULL;
}

/* The value of $((A * B)) for known counts, as in $((NODES * 8)); else NULL. */
static char *known_product(const struct strlist *variables, const char *text)
{
    SCOPED(strlist) factors = strlist_of_pieces(text, "*");
    long long product = 1;
    for (int i = 0, count; i < factors.count; i++) {
        SCOPED(strlist) parts = strlist_of_pieces(factors.items[i], " ${}");
        const char *term = parts.count == 1 ? parts.items[0] : "";
        const char *digits = variable_name_length(term) ? env_get(variables, term) : term;
        if (!text_to_int(digits, 1, INT_MAX, &count) || !strchr("123456789", *digits) ||
            (product *= count) > INT_MAX)
            return NULL;
    }
    return factors.count == 0 || text_matches_any(text, NAMES("*[*][*]*", "*$[0-9$]*", "*{[0-9]*"))
               ? NULL
               : xasprintf("%lld", product);
}

/* The value of the expansion that `text` opens, or NULL. The caller frees it. */
static char *known_value(const struct strlist *variables, const char *text, const char *end)
{
    int skipped = text_starts_with(text, "$((") && end[-2] == ')' ? 2 : text[1] == '{';
    AUTO_FREE char *inner = xstrndup(text + 1 + skipped, (size_t)(end - text - 1 - 2 * skipped));
    if (!variables || *text != '$')
        return NULL;
    if (skipped == 2)
        return known_product(variables, inner);
    return inner[variable_name_length(inner)] ? NULL : xstrdup_or_null(env_get(variables, inner));
}

/* These return false at a quote or bracket that is never closed. */

static bool read_expansion(struct word *word, bool quoted)
{
    const char *text = word->next, *end = text + 1 + variable_name_length(text + 1);
    if (*text == '`')
        end = skip_enclosed(text, true, 0);
    else if (text[1] && strchr(quoted ? "({[" : "({['\"", text[1]))
        end = skip_enclosed(text + 1, true, 0);
    else if (text[1] && strchr("0123456789@*#?$!-", text[1]))
        end = text + 2;
    if (!end)
        return false;
    AUTO_FREE char *value = known_value(word->variables, text, end);
    bool splits = word->splits && !quoted;
    if (!value || (splits && strpbrk(value, "*?[(")) ||
        (word->expanded += strlen(value)) > EXPANDED_LIMIT) {
        defer(word, end, quoted);
        return true;
    }
    for (const char *next = value; *next; next++)
        if (splits && strchr(" \t\n", *next))
            end_word(word);
        else
            add(word, next, 1);
    word->next = end;
    return true;
}

static bool read_double_quoted(struct word *word)
{
    add(word, word->next++, 0);
    while (*word->next != '"') {
        const char *text = word->next;
        if (!*text)
            return false;
        if (*text == '\\' && text[1] && strchr("$`\"\\\n", text[1])) {
            add(word, text + 1, text[1] != '\n');
            word->next += 2;
        } else if (*text != '$' && *text != '`') {
            add(word, word->next++, 1);
        } else if (!read_expansion(word, true)) {
            return false;
        }
    }
    word->next++;
    return true;
}

static bool read_piece(struct word *word)
{
    const char *text = word->next, *end = text + 1;
    if (*text == '"')
        return read_double_quoted(word);
    if (*text == '$' || *text == '`')
        return read_expansion(word, false);
    if (strchr("'(", *text) && !(end = skip_enclosed(text, *text == '(', 0)))
        return false;
    if (*text == '\'') {
        add(word, text + 1, (size_t)(end - text - 2));
    } else if (*text == '\\' && text[1]) {
        if (*end++ != '\n')
            add(word, text + 1, 1);
    } else if (isalnum((unsigned char)*text) || !isascii(*text) || strchr("_-+=.,:/@%^#]", *text)) {
        add(word, text, 1);
    } else {
        defer(word, end, false);
    }
    word->next = end;
    return true;
}

static bool read_word(struct word *word, struct strlist *list)
{
    word->list = list;
    while (*word->next && !strchr(" \t\n;&|<>)", *word->next) &&
           !(text_starts_with(word->next, "()") && !(word->begun && word->next[-1] == '=')))
        if (!read_piece(word))
            return false;
    end_word(word);
    return true;
}

static bool read_argument(struct word *word)
{
    struct shell_command *command = word->command;
    const struct strlist *variables = word->variables, none = {0};
    const char *start = word->next;
    int count = command->words.count;
    bool leads = count == 0 || (!word->splits && word_is_assignment(*command->spellings.items));
    bool exports = count > 0 && strcmp(*command->spellings.items, "export") == 0;
    word->splits = !((leads || exports) && word_is_assignment(start));
    /* In A=1 B=$A, the first assignment has happened already. */
    if (variables && !word->splits && leads && count > 0)
        word->variables = &none;
    bool closed = read_word(word, &command->words);
    word->variables = variables;
    for (int i = count; i < command->words.count; i++)
        strlist_addf(&command->spellings, "%.*s", i == count ? (int)(word->next - start) : 0,
                     start);
    return closed;
}

/* The length of an operator such as 2>& at `text`, or 0. */
static size_t redirection_length(const char *text)
{
    size_t length = text[0] == '&' ? 1 : strspn(text, "0123456789");
    if (text[length] != '<' && text[length] != '>')
        return 0;
    length += strspn(text + length, "<>");
    return length + (text[length] && strchr("&|-", text[length]));
}

static bool read_redirection(struct word word, struct shell_reader *reader)
{
    AUTO_FREE char *arrow = xstrndup(word.next, redirection_length(word.next));
    SCOPED(strlist) target = {0};
    word.next += strlen(arrow) + strspn(word.next + strlen(arrow), " \t");
    word.splits = true;
    word.variables = strstr(arrow, "<<") ? NULL : word.variables;
    bool closed = read_word(&word, &target);
    buffer_clear(&word.text);
    reader->next = word.next;
    const char *file = target.count == 1 ? *target.items : UNKNOWN;
    STRLIST_ADD(&word.command->redirections, arrow, file);
    if (strstr(arrow, "<<") && !strstr(arrow, "<<<"))
        strlist_addf(&reader->terminators, "%s%s", strchr(arrow, '-') ? "-" : " ", file);
    return closed;
}

/* From a line's end, to the end of its here-documents. Only one that opens with "-" may indent its
 * last line. */
static void skip_here_documents(struct shell_reader *reader, struct shell_command *command)
{
    for (int i = 0; i < reader->terminators.count && *reader->next;) {
        const char *terminator = reader->terminators.items[i], *start = reader->next + 1;
        start += strspn(start, *terminator == '-' ? "\t" : "");
        reader->next = strchrnul(start, '\n');
        AUTO_FREE char *line = xstrndup(start, (size_t)(reader->next - start));
        buffer_printf(&command->arithmetic, "%s ", strstr(line, "((") ? line : "");
        i += strcmp(line, terminator + 1) == 0;
    }
    strlist_clear(&reader->terminators);
}

bool shell_read_command(struct shell_reader *reader, struct shell_command *command)
{
    struct word word = {.variables = reader->variables, .command = command};
    bool closed = true;
    command->start = command->end = reader->next + strspn(reader->next, " \t");
    while (closed && *(word.next = reader->next += strspn(reader->next, " \t"))) {
        if (*word.next == '#' || text_starts_with(word.next, "\\\n")) {
            reader->next = *word.next == '#' ? strchrnul(word.next, '\n') : word.next + 2;
            continue;
        }
        if (redirection_length(word.next) > 0) {
            closed = read_redirection(word, reader);
        } else if (strchr("\n;&|)", *word.next) || text_starts_with(word.next, "()")) {
            break;
        } else {
            closed = read_argument(&word);
            reader->next = word.next;
        }
        command->end = reader->next;
    }
    buffer_clear(&word.text);
    const char *rest = reader->next;
    size_t length = *rest == '(' ? 2 : *rest == ')' ? 1 : strspn(rest, ";&|");
    if (closed && *rest == '\n')
        skip_here_documents(reader, command);
    if (closed)
        memcpy(command->separator, rest, length < 2 ? length : 2);
    if (closed)
        reader->next += length > 0 ? length : *reader->next == '\n';
    return closed;
}

void shell_reader_clear(struct shell_reader *reader)
{
    strlist_clear(&reader->terminators);
}

void shell_command_clear(struct shell_command *command)
{
    strlist_clear(&command->words);
    strlist_clear(&command->spellings);
    strlist_clear(&command->redirections);
    buffer_clear(&command->arithmetic);
}

bool word_is_assignment(const char *word)
{
    return variable_name_length(word) > 0 && word[variable_name_length(word)] == '=';
}

bool word_is_deferred(const char *word)
{
    const char *open = strchr(word, *DEFERRED_OPEN);
    return open && strchr(open, *DEFERRED_CLOSE);
}

/* Takes from `*word` its literal start, and the deferred expansion after that, which may be "". */
static void take_pieces(const char **word, char **literal, char **deferred)
{
    const char *open =
        word_is_deferred(*word) ? strchr(*word, *DEFERRED_OPEN) : strchr(*word, '\0');
    const char *close = strchrnul(open, *DEFERRED_CLOSE);
    *literal = xstrndup(*word, (size_t)(open - *word));
    *deferred = *open ? xstrndup(open + 1, (size_t)(close - open - 1)) : xstrdup("");
    *word = close + (*close != '\0');
}

char *words_as_shell(const struct strlist *words)
{
    struct buffer line = {0};
    for (int i = 0; i < words->count; i++) {
        buffer_printf(&line, "%s%s", i > 0 ? " " : "", *words->items[i] ? "" : "''");
        for (const char *word = words->items[i]; *word;) {
            AUTO_FREE char *literal = NULL, *deferred = NULL;
            take_pieces(&word, &literal, &deferred);
            AUTO_FREE char *quoted = *literal ? shell_quote(literal) : xstrdup("");
            /* Text that goes on from a name would lengthen it. */
            bool runs_on = *deferred == '$' && deferred[1] != '{' &&
                           (isalnum((unsigned char)*word) || *word == '_');
            buffer_printf(&line, "%s%s%s", quoted, deferred, runs_on ? "''" : "");
        }
    }
    return buffer_take(&line);
}

char *word_as_template(const char *word)
{
    SCOPED(buffer) template = {0};
    while (*word) {
        AUTO_FREE char *literal = NULL, *deferred = NULL;
        take_pieces(&word, &literal, &deferred);
        AUTO_FREE char *quoted = expansion_quote(literal);
        buffer_add_text(&template, quoted);
        const char *name = deferred + strspn(deferred, "\"${");
        size_t length = variable_name_length(name);
        if (*deferred && (length == 0 || name[length + strspn(name + length, "}\"")]))
            return NULL;
        if (*deferred)
            buffer_printf(&template, "${%.*s}", (int)length, name);
    }
    return buffer_take(&template);
}
