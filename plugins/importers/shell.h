/* Reads bash without running any of it. What can be expanded from known variables is; any other
 * expansion stays in its word, deferred, for the shell that will run the job. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

/* These enclose a deferred expansion. They are not UTF-8, so no job's text can contain them. */
#define DEFERRED_OPEN "\xfe"
#define DEFERRED_CLOSE "\xff"
#define DEFERRED(syntax) DEFERRED_OPEN syntax DEFERRED_CLOSE

/* A simple command, up to the next ; & | && || or end of line. */
struct shell_command {
    struct strlist words;
    struct strlist redirections; /* as written */
    const char *start, *end;     /* in the text; `end` is past any here-document */
    char separator[3];           /* what ends it; "" for a line's end */
};

void shell_command_clear(struct shell_command *command);

/* Reads the next command, which may be empty, and moves `*cursor` past it. `variables` holds
 * NAME=VALUE. Fails on a quote that is never closed. */
int shell_read_command(const char **cursor, const struct strlist *variables,
                       struct shell_command *command, struct error *error);

bool word_is_deferred(const char *word);

/* The caller frees the results of these. */

/* The word as a script for `bash -c`, in which its deferred expansions are still to happen. */
char *word_as_script(const char *word);

/* Shell syntax in which only the deferred expansions are active. */
char *words_as_shell(const struct strlist *words);

/* A value for a job's `env`; NULL if it defers more than plain variables. */
char *word_as_template(const char *word);
