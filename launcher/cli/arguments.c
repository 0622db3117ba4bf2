#include "cli/arguments.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/colon_form.h"
#include "cli/operand.h"
#include "cli/torchrun_line.h"
#include "importers/importer.h"
#include "spec/expansion.h"
#include "spec/load.h"
#include "spec/spelling.h"
#include "util/env.h"
#include "util/program.h"
#include "util/text.h"

const struct job_flag job_flags[] = {
    {"job", NULL, "FILE", .help = "Take the keys of this job file."},
    {"ranks", "n", "N", .key = "ranks"},
    {"nodes", "N", "N", .key = "nodes"},
    {"ranks-per-node", NULL, "N", .key = "ranks_per_node"},
    {"hosts", "H", "LIST", .key = "hosts"},
    {"hostfile", NULL, "FILE", .key = "hostfile"},
    {"map-by", NULL, "POLICY", .key = "placement.map_by"},
    {"rank-by", NULL, "POLICY", .key = "placement.rank_by"},
    {"bind-to", NULL, "POLICY", .key = "placement.bind_to"},
    {"cpus-per-rank", NULL, "N", .key = "placement.cpus_per_rank"},
    {"gpus-per-rank", NULL, "N", .key = "placement.gpus_per_rank"},
    {"oversubscribe", .key = "placement.oversubscribe", .value = "true"},
    {"layout", NULL, "FILE", .key = "placement.layout"},
    {"native", .key = "placement.engine", .value = "launcher",
     .help = "Let the launcher apply the policies."},
    {"launcher", NULL, "NAME", .key = "launcher.path"},
    {"workdir", NULL, "FOLDER", .key = "workdir"},
    {"export", "x", "NAME[=TEXT]", .help = "Set a variable, or pass on the caller's."},
    {"timeout", NULL, "TIME", .key = "timeout"},
    {"tag", .key = "output.tag", .value = "true"},
    {"stdin", NULL, "RANK", .key = "stdin"},
    {"set", NULL, "KEY=VALUE", .help = "Set any key, as in --set output.dir=logs."},
    {"one-program", .help = "Pass a lone : to the program, as an argument."},
    {"no-defaults", .key = "defaults", .value = "false", .help = "Read no defaults.yaml."},
    {0},
};

/* The names that mpiexec has for some flags. Its users type them from habit, and tools pass them.
 */
static const struct {
    const char *habit, *name;
} synonyms[] = {
    {"np", "ranks"},
    {"host", "hosts"},
    {"machinefile", "hostfile"},
    {"ppn", "ranks-per-node"},
    {"npernode", "ranks-per-node"},
    {"perhost", "ranks-per-node"},
    {"wdir", "workdir"},
    {"wd", "workdir"},
    {"tag-output", "tag"},
    {"prepend-rank", "tag"},
};

/* Options of mpiexec that have no key. The first six are in the MPI standard. */
static const char *const *const foreign_options =
    NAMES("soft", "arch", "path", "file", "configfile", "initial-errhandler", "mca", "gmca",
          "prtemca", "pmixmca", "app", "use-hwthread-cpus");

struct parser {
    const struct command *command;
    char *const *next;
    struct invocation *invocation;
    struct job_request *request;
    char *job_file;        /* as it was typed */
    bool has_file_operand; /* the job file was named without --job */
    bool one_program;
    bool after_colon;
};

static void parser_clear(struct parser *parser)
{
    free(parser->job_file);
}

/* One flag as it was typed. */
struct typed_flag {
    char *spelling;       /* "--ranks" */
    const char *name;     /* "ranks" */
    const char *attached; /* what follows = or a brief flag, as in --ranks=4 and -n4; or NULL */
};

static void typed_flag_clear(struct typed_flag *flag)
{
    free(flag->spelling);
}

static struct typed_flag split_flag(const char *word)
{
    bool brief = isalpha((unsigned char)word[1]) && isdigit((unsigned char)word[2]);
    size_t length = brief ? 2 : strcspn(word, "=");
    struct typed_flag flag = {.spelling = xstrndup(word, length)};
    flag.name = flag.spelling + (word[1] == '-' ? 2 : 1);
    flag.attached = word[length] ? word + length + !brief : NULL;
    for (size_t i = 0; i < LENGTH_OF(synonyms); i++)
        if (strcmp(flag.name, synonyms[i].habit) == 0)
            flag.name = synonyms[i].name;
    return flag;
}

/* The flag's argument, "" if it takes none, or NULL. */
static const char *take_argument(struct parser *parser, const struct typed_flag *flag,
                                 const char *wanted, struct error *error)
{
    const char *argument = flag->attached;
    if (!wanted && !argument)
        return "";
    if (!argument && *parser->next && !text_starts_with(*parser->next, "--"))
        argument = *parser->next++;
    if (wanted && argument && *argument)
        return argument;
    if (wanted)
        fail(error, EXIT_USAGE, "%s needs a value\n  write %s %s", flag->spelling, flag->spelling,
             wanted);
    else
        fail(error, EXIT_USAGE, "%s takes no value", flag->spelling);
    return NULL;
}

static int name_job_file(struct parser *parser, const char *path, struct error *error)
{
    if (parser->job_file)
        return fail(error, EXIT_USAGE,
                    "unexpected \"%.80s\" after the job file\n"
                    "  arguments for the command go after --",
                    path);
    parser->job_file = xstrdup(path);
    return 0;
}

static int apply_job_flag(struct parser *parser, const struct job_flag *flag,
                          const struct typed_flag *typed, struct error *error)
{
    const char *argument = take_argument(parser, typed, flag->argument, error);
    if (!argument)
        return -1;
    if (parser->after_colon && text_is_one_of(flag->name, NAMES("job", "one-program")))
        return fail(error, EXIT_USAGE, "%s must come before the first program", typed->spelling);
    if (strcmp(flag->name, "job") == 0)
        return name_job_file(parser, argument, error);
    if (strcmp(flag->name, "one-program") == 0) {
        parser->one_program = true;
        return 0;
    }
    if (strcmp(flag->name, "set") == 0)
        return job_request_assign(parser->request, argument, error);
    if (strcmp(flag->name, "export") == 0)
        return job_request_export(parser->request, typed->spelling, argument, error);
    job_request_set(parser->request, typed->spelling, flag->key,
                    node_of_text(flag->value ? flag->value : argument));
    return 0;
}

static int apply_own_flag(struct parser *parser, const struct flag *flag,
                          const struct typed_flag *typed, struct error *error)
{
    const char *argument = take_argument(parser, typed, flag->argument, error);
    if (!argument)
        return -1;
    env_set(&parser->invocation->flags, flag->name, argument);
    return 0;
}

/* Hydra's -env and -genv take NAME VALUE or NAME=VALUE, and expand nothing in the value. */
static int apply_variable(struct parser *parser, const struct typed_flag *typed,
                          struct error *error)
{
    const char *name = take_argument(parser, typed, "NAME VALUE", error);
    if (!name)
        return -1;
    const char *equals = strchrnul(name, '=');
    if (!*equals && !*parser->next)
        return fail(error, EXIT_USAGE, "%s needs a name and a value", typed->spelling);
    AUTO_FREE char *value = expansion_quote(*equals ? equals + 1 : *parser->next++);
    AUTO_FREE char *entry = xasprintf("%.*s=%s", (int)(equals - name), name, value);
    return job_request_export(parser->request, typed->spelling, entry, error);
}

static int refuse_flag(const struct command *command, const struct typed_flag *typed,
                       const struct guess *guess, struct error *error)
{
    fail(error, EXIT_USAGE, "%s has no flag %.80s", command->name, typed->spelling);
    if (command == &run_command && text_is_one_of(typed->name, foreign_options))
        return error_append(error,
                            "\n  to use mpiexec's own options, keep it in the line: "
                            "dlaunch mpiexec %s ...",
                            typed->spelling);
    if (guess->nearest)
        return error_append(error, "; did you mean --%s?", guess->nearest);
    return error_append(error, "\n  see \"dlaunch %s --help\"; another program's flags go after --",
                        command->name);
}

static int parse_flag(struct parser *parser, const char *word, struct error *error)
{
    const struct command *command = parser->command;
    SCOPED(typed_flag) typed = split_flag(word);
    struct guess guess = {.typed = typed.name};
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (spelled_alike(typed.name, flag->name))
            return apply_own_flag(parser, flag, &typed, error);
        guess_consider(&guess, flag->name);
    }
    if (command->operands == TAKES_WORDS)
        return refuse_flag(command, &typed, &guess, error);
    for (const struct job_flag *flag = job_flags; flag->name; flag++) {
        if (spelled_alike(typed.name, flag->name) ||
            (flag->brief && strcmp(typed.name, flag->brief) == 0))
            return apply_job_flag(parser, flag, &typed, error);
        guess_consider(&guess, flag->name);
    }
    if (strcmp(typed.name, "genv") == 0 || strcmp(typed.spelling, "-env") == 0)
        return apply_variable(parser, &typed, error);
    /* dlaunch allows that anyway. */
    if (strcmp(typed.name, "allow-run-as-root") == 0)
        return 0;
    return refuse_flag(command, &typed, &guess, error);
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && strcmp(word, "--") != 0;
}

/* The value that the flags or the job file give a top-level key, or NULL. */
static const struct node *stated_value(const struct job_request *request, const char *key)
{
    for (int i = request->setting_count - 1; i >= -1; i--) {
        const struct node *root = i < 0 ? request->file.root : request->settings[i].root;
        for (int k = 0; root && root->kind == NODE_MAPPING && k < root->count; k++)
            if (spelled_alike(root->children[k]->key, key))
                return root->children[k];
    }
    return NULL;
}

static char *find_program(const struct parser *parser, const char *word)
{
    const struct node *workdir = stated_value(parser->request, "workdir");
    return operand_as_program(word, workdir ? workdir->text : NULL);
}

static int read_job_file(struct parser *parser, struct error *error)
{
    const char *path = parser->job_file;
    if (!path || parser->request->file.source)
        return 0;
    parser->invocation->job_file = realpath(path, NULL);
    if (job_request_read_file(parser->request, path, error) == 0)
        return 0;
    if (strcasestr(path, ".yaml") || strcasestr(path, ".yml"))
        return -1;
    return error_append(error, "\n  to run a program without a job file, put -- before it");
}

/* Every word from the launcher's name on is the launcher's, whatever it looks like. */
static int parse_launch_line(struct parser *parser, struct error *error)
{
    char *const *launcher = operand_find_launcher(parser->next);
    if (parser->command != &run_command)
        return fail(error, EXIT_USAGE,
                    "%s takes a job file, and not a line of %.80s\n"
                    "  \"dlaunch import -- %.80s ...\" makes a job file of the line; "
                    "\"dlaunch %.80s ...\" runs it",
                    parser->command->name, *launcher, *launcher, *launcher);
    if (operand_apply_prefix(parser->next, launcher, error) < 0)
        return -1;
    strlist_extend(&parser->request->line, launcher);
    bool verbose = invocation_flag(parser->invocation, "verbose");
    return torchrun_line_replace(parser->request, verbose, error);
}

/* Reads words up to a colon, or to the end. `found` may take the place of the first. */
static struct strlist take_command(struct parser *parser, const char *found, bool to_colon)
{
    struct strlist command = {0};
    for (; *parser->next && !(to_colon && strcmp(*parser->next, ":") == 0); parser->next++)
        strlist_add(&command, found && command.count == 0 ? found : *parser->next);
    return command;
}

static int parse_colon_form(struct parser *parser, struct error *error)
{
    if (stated_value(parser->request, "roles"))
        return fail(error, EXIT_USAGE,
                    "\":\" separates programs, but the job has roles already\n  " COLON_ADVICE);
    struct colon_form form = {.request = parser->request};
    for (;;) {
        AUTO_FREE char *found = *parser->next ? find_program(parser, *parser->next) : NULL;
        SCOPED(strlist) command = take_command(parser, found, true);
        const char *launcher =
            *parser->next && command.count > 0 ? command_find_launcher(command.items) : NULL;
        if (launcher)
            return fail(error, EXIT_USAGE,
                        "the \":\" could be meant for %.80s or for dlaunch\n  " COLON_ADVICE,
                        launcher);
        if (colon_form_add(&form, &command, error) < 0)
            return -1;
        if (!*parser->next++)
            return colon_form_finish(&form, error);
        parser->after_colon = true;
        while (*parser->next && is_flag(*parser->next))
            if (parse_flag(parser, *parser->next++, error) < 0)
                return error_append(error, "\n  " COLON_ADVICE);
        parser->next += *parser->next && strcmp(*parser->next, "--") == 0;
    }
}

/* Words that are added to a job's command stay text. The colons after an mpirun are its own. */
static bool is_colon_form(const struct parser *parser)
{
    if (parser->one_program || stated_value(parser->request, "command"))
        return false;
    SCOPED(strlist) assignments = {0};
    char *const *word = import_skip_prefix(parser->next, &assignments);
    if (*word && words_name_launcher(word))
        return false;
    while (*word && strcmp(*word, ":") != 0)
        word++;
    return *word != NULL;
}

static int parse_command(struct parser *parser, const char *found, struct error *error)
{
    if (is_colon_form(parser))
        return parse_colon_form(parser, error);
    parser->request->args = take_command(parser, found, false);
    return 0;
}

/* A command that no -- comes before. */
static int parse_program(struct parser *parser, struct error *error)
{
    const char *word = *parser->next, *launcher = command_find_launcher(parser->next);
    if (stated_value(parser->request, "command"))
        return fail(error, EXIT_USAGE,
                    "unexpected \"%.80s\": the job has a command already\n"
                    "  arguments for the command go after --",
                    word);
    if (launcher && (launcher == word || !stated_value(parser->request, "ranks")))
        return fail(error, EXIT_USAGE,
                    "every rank would run %.80s, which starts ranks itself\n"
                    "  dlaunch goes right before mpirun, mpiexec, srun, flux run or torchrun\n"
                    "  if each rank is meant to run this command, put -- before %.80s",
                    launcher, word);
    AUTO_FREE char *found = find_program(parser, word);
    return parse_command(parser, found, error);
}

/* Whether the next word, which is no flag, ends the words that are dlaunch's own. */
static bool at_command(const struct parser *parser)
{
    if (strcmp(*parser->next, "--") == 0)
        return true;
    if (parser->command->operands == TAKES_WORDS || parser->has_file_operand)
        return false;
    AUTO_FREE char *program = find_program(parser, *parser->next);
    return program || operand_find_launcher(parser->next);
}

static int parse_operand(struct parser *parser, const char *word, struct error *error)
{
    if (parser->command->operands == TAKES_WORDS) {
        strlist_add(&parser->invocation->words, word);
        return 0;
    }
    parser->has_file_operand = true;
    if (name_job_file(parser, word, error) < 0)
        return -1;
    /* A mistyped program must be reported before its arguments are taken for flags. */
    return is_named_as_yaml(word) ? 0 : read_job_file(parser, error);
}

static int parse_own_words(struct parser *parser, struct error *error)
{
    while (*parser->next && (is_flag(*parser->next) || !at_command(parser))) {
        const char *word = *parser->next++;
        parser->invocation->wants_help = text_is_one_of(word, NAMES("-h", "--help"));
        if (parser->invocation->wants_help)
            return 0;
        if ((is_flag(word) ? parse_flag : parse_operand)(parser, word, error) < 0)
            return -1;
    }
    return read_job_file(parser, error);
}

static int parse_rest(struct parser *parser, struct error *error)
{
    if (!*parser->next)
        return 0;
    if (operand_find_launcher(parser->next))
        return parse_launch_line(parser, error);
    if (strcmp(*parser->next, "--") != 0)
        return parse_program(parser, error);
    parser->next++;
    if (parser->command->operands != TAKES_WORDS)
        return parse_command(parser, NULL, error);
    strlist_extend(&parser->invocation->words, parser->next);
    return 0;
}

int invocation_parse(struct invocation *invocation, const struct command *command,
                     char *const *arguments, struct error *error)
{
    SCOPED(job_request) request = {0};
    SCOPED(parser)
    parser = {.command = command, .next = arguments, .invocation = invocation, .request = &request};
    if (parse_own_words(&parser, error) < 0)
        return -1;
    if (invocation->wants_help)
        return 0;
    if (parse_rest(&parser, error) < 0)
        return -1;
    bool job_given = request.file.source || request.setting_count > 0 || request.args.count > 0;
    if (command->operands != TAKES_JOB && !job_given)
        return 0;
    request.command_optional = command->command_optional && !request.file.source;
    if (job_request_has_sweep(&request) && request.line.count == 0 && !request.imported.root) {
        invocation->sweep = sweep_load(&request, error);
        invocation->job =
            invocation->sweep ? sweep_load_variant(invocation->sweep, 0, error) : NULL;
        return invocation->job ? 0 : -1;
    }
    invocation->job = job_load(&request, error);
    if (invocation->job && job_is_line(invocation->job) && command != &run_command)
        return fail(
            error, EXIT_USAGE,
            "%s cannot take a job with launcher.line, whose layout only the launcher knows\n  run "
            "it with dlaunch; \"dlaunch import -- LINE\" makes a job that can be planned",
            command->name);
    return invocation->job ? 0 : -1;
}

void invocation_clear(struct invocation *invocation)
{
    job_destroy(invocation->job);
    sweep_destroy(invocation->sweep);
    free(invocation->job_file);
    strlist_clear(&invocation->words);
    strlist_clear(&invocation->flags);
}

const char *invocation_flag(const struct invocation *invocation, const char *name)
{
    return env_get(&invocation->flags, name);
}
