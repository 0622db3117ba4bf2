/* dlaunch: finds the subcommand, and runs it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/operand.h"
#include "spec/spelling.h"
#include "sweep/agent.h"
#include "sweep/messages.h"
#include "util/text.h"

/* clang-format off */
static const struct command *const commands[] = {
    &run_command,
    &plan_command,
    &diff_command,
    &submit_command,
    &tune_command,
    &ps_command,
    &status_command,
    &stacks_command,
    &report_command,
    &logs_command,
    &attach_command,
    &signal_command,
    &stop_command,
    &import_command,
    &record_command,
    &export_command,
    &init_command,
    &doctor_command,
    &query_command,
    NULL,
};
/* clang-format on */

static const struct command *find_command(const char *name, struct error *error)
{
    struct guess guess = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        guess_consider(&guess, (*command)->name);
    }
    AUTO_FREE char *meant = guess_phrase(&guess);
    fail(error, EXIT_USAGE,
         "\"%.80s\" is neither a subcommand nor a file%s\n"
         "  see \"dlaunch --help\"; to run a program without a job file, put -- before it",
         name, meant);
    return NULL;
}

static int show_help(const char *topic, struct error *error)
{
    if (!topic || topic[0] == '-' || strcmp(topic, "help") == 0) {
        help_print_overview(stdout, commands);
        return 0;
    }
    if (strcmp(topic, "keys") == 0) {
        help_print_keys(stdout);
        return 0;
    }
    const struct command *command = find_command(topic, error);
    if (!command)
        return -1;
    help_print_command(stdout, command);
    return 0;
}

static int invoke(const struct command *command, char *const *arguments, struct error *error)
{
    SCOPED(invocation) invocation = {0};
    if (invocation_parse(&invocation, command, arguments, error) < 0)
        return -1;
    return invocation.wants_help ? show_help(command->name, error)
                                 : command->run(&invocation, error);
}

/* Any other word is more likely a mistyped subcommand than a program to run on every slot. */
static bool implies_run(char *const *words)
{
    const char *word = words[0];
    return word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0 ||
           operand_find_launcher(words);
}

static int dispatch(char *const *arguments, struct error *error)
{
    const char *first = arguments[0];
    if (!first) {
        help_print_overview(stderr, commands);
        return EXIT_USAGE;
    }
    if (strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
        return show_help(arguments[1], error);
    if (text_is_one_of(first, NAMES("--version", "-version", "-V"))) {
        puts("dlaunch " PACKAGE_VERSION);
        return 0;
    }
    if (strcmp(first, AGENT_OPTION) == 0)
        return agent_run(error);
    const struct command *command = find_command(first, error);
    if (command)
        return invoke(command, arguments + 1, error);
    return implies_run(arguments) ? invoke(&run_command, arguments, error) : -1;
}

int main(int count, char **arguments)
{
    struct error error = {0};
    int code = dispatch(count > 0 ? arguments + 1 : arguments, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == 0)
        code = fail(&error, EXIT_INTERNAL, "cannot write the output: %s", strerror(errno));
    return code < 0 ? error_print(&error) : code;
}
