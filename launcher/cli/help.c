#include "cli/help.h"

#include <string.h>

#include "cli/arguments.h"
#include "spec/keys.h"

void help_print_overview(FILE *out, const struct command *const *commands)
{
    fputs("Usage: dlaunch [FLAGS] mpirun|mpiexec|srun|flux run|torchrun ARGS\n"
          "       dlaunch [FLAGS] [--] PROGRAM [ARGS] [: -n N PROGRAM [ARGS]]...\n"
          "       dlaunch JOB.yaml [FLAGS] [-- ARGS]\n"
          "       dlaunch SUBCOMMAND ...\n\n"
          "Runs a parallel job with the same layout and variables under every MPI launcher.\n\n"
          "Subcommands:\n",
          out);
    for (; *commands; commands++)
        fprintf(out, "  %-8s %s\n", (*commands)->name, (*commands)->summary);
    fputs("\nExamples:\n"
          "  dlaunch mpirun -np 8 --map-by socket ./solver\n"
          "  dlaunch job.yaml\n"
          "  dlaunch -n 8 -H gpu[01-02]:4 python train.py\n"
          "  dlaunch plan job.yaml --map-by numa\n\n"
          "\"dlaunch help SUBCOMMAND\" lists its flags, and \"dlaunch help keys\" the job file's "
          "keys.\n"
          "The manual is in share/doc/dlaunch/docs, under the folder that holds bin/dlaunch.\n",
          out);
}

static void print_flag(FILE *out, const char *brief, struct flag flag)
{
    AUTO_FREE char *start = brief ? xasprintf("-%s,", brief) : xstrdup("");
    AUTO_FREE char *usage = xasprintf("%s %s", flag.name, flag.argument ? flag.argument : "");
    fprintf(out, "  %-3s %2s%-19s %s\n", start, flag.name[1] ? "--" : "-", usage, flag.help);
}

void help_print_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: dlaunch %s %s\n\n%s\n", command->name, command->synopsis,
            command->summary);
    const char *details = command->details;
    if (details && *details)
        fprintf(out, "\n%s%s", details, details[strlen(details) - 1] == '\n' ? "" : "\n");

    fputs("\nFlags:\n", out);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(out, NULL, *flag);
    print_flag(out, "h", (struct flag){"help", NULL, "Show this text."});
    if (command->operands == TAKES_WORDS)
        return;

    fputs("\nFlags that shape the job, and win over the job file:\n", out);
    for (const struct job_flag *flag = job_flags; flag->name; flag++) {
        const char *help = flag->help ? flag->help : key_find(flag->key)->help;
        print_flag(out, flag->brief, (struct flag){flag->name, flag->argument, help});
    }
}

void help_print_keys(FILE *out)
{
    for (const struct key *key = keys; key->name; key++) {
        AUTO_FREE char *values = key_describe_values(key);
        fprintf(out, "%s: %s", key->name, values);
        if (key->scope != SCOPE_JOB)
            fprintf(out, "; %s in a role", key->scope == SCOPE_ROLE ? "only" : "also");
        fprintf(out, "\n    %s\n", key->help);
        AUTO_FREE char *by_default = key_describe_default(key, "");
        if (*by_default)
            fprintf(out, "    Default: %s.\n", by_default);
    }
}
