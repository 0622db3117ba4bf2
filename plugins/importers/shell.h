/* Cuts bash into commands and words without running any of it. Only quotes and variables of known
 * value are resolved. Whatever else a shell would expand stays in its word as a deferred piece. */
#pragma once

#include "util/buffer.h"
#include "util/strlist.h"

/* These enclose a deferred piece. They are not UTF-8, so no job's text can contain them. */
#define DEFERRED_OPEN "\xfe"
#define DEFERRED_CLOSE "\xff"
#define DEFERRED(syntax) DEFERRED_OPEN syntax DEFERRED_CLOSE
/* A piece that only the script's own shell can expand. No job can hold one. */
#define UNKNOWN DEFERRED("...")

/* A simple command, up to the next ; & | && || ) or end of line. */
struct shell_command {
    struct strlist words;
    struct strlist spellings;    /* each word as written; "" for the rest of a variable's words */
    struct strlist redirections; /* an operator, its target, the next operator and so on */
    struct buffer arithmetic;    /* the pieces that may assign, as $((N++)) and ${N:=1} do */
    const char *start, *end;     /* in the text */
    char separator[3];           /* what ends it; "" for a line's end, "()" for a function's name */
};

void shell_command_clear(struct shell_command *command);

struct shell_reader {
    const char *next;
    /* NAME=VALUE for a script. If NULL, the pieces keep their syntax, for each rank's shell. */
    const struct strlist *variables;
    struct strlist terminators; /* of the here-documents that follow this line */
};

void shell_reader_clear(struct shell_reader *reader);

/* Reads the next command, which may be empty. Returns false at a quote that is never closed. */
bool shell_read_command(struct shell_reader *reader, struct shell_command *command);

bool word_is_assignment(const char *word);
bool word_is_deferred(const char *word);

/* The caller frees the results of these. */

/* Shell syntax in which only the deferred pieces are active. */
char *words_as_shell(const struct strlist *words);

/* A value for a job's `env`; NULL if it defers more than plain variables. */
char *word_as_template(const char *word);
