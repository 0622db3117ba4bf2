/* A command given as shell syntax: as much understanding of it as starting it well needs. */
#pragma once

#include "util/buffer.h"
#include "util/strlist.h"

#define SHELL_BLANKS " \t"
#define SHELL_OPERATORS ";&|<>()\n"

/* Reads one word, without its quotes. `*literal` tells whether the shell would leave it so. */
const char *shell_read_word(const char *text, struct buffer *word, bool *literal);

/* Whether `word` is a keyword or a builtin. */
bool shell_is_own_word(const char *word);

/* The keywords after which a command begins. */
#define SHELL_PREFIXES NAMES("!", "{", "do", "elif", "else", "if", "then", "until", "while")

struct script {
    struct strlist words; /* the words that need no expansion, unquoted: candidates for programs */
    char *program;        /* what it runs first and cannot do without, if that is plain to see */
    bool simple;          /* one program and its arguments, so the shell can exec it */
    bool needs_bash;      /* it uses `source`, which /bin/sh may lack */
    bool takes_arguments; /* words put after its end would be arguments of its last command */
};

struct script script_read(const char *text);
void script_clear(struct script *script);

/* Adds the argv that runs `text` with `arguments` appended. */
void script_command_line(const char *text, const struct strlist *arguments, struct strlist *argv);
