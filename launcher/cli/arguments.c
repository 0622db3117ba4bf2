#include "cli/arguments.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/operand.h"
#include "spec/load.h"
#include "spec/spelling.h"
#include "util/env.h"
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
    {"no-defaults", .key = "defaults", .value = "false", .help = "Read no defaults.yaml."},
    {0},
};

/* mpirun's names for some flags, which its users type from habit. */
static const struct {
    const char *habit, *name;
} synonyms[] = {{"np", "ranks"}, {"host", "hosts"}, {"machinefile", "hostfile"}};

struct parser {
    const struct command *command;
    char *const *next;
    struct invocation *invocation;
    struct job_request *request;
    char *job_file; /* as it was typed */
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
    if (strcmp(flag->name, "job") == 0)
        return name_job_file(parser, argument, error);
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
    for (const struct job_flag *flag = job_flags; command->operands != TAKES_WORDS && flag->name;
         flag++) {
        if (spelled_alike(typed.name, flag->name) ||
            (flag->brief && strcmp(typed.name, flag->brief) == 0))
            return apply_job_flag(parser, flag, &typed, error);
        guess_consider(&guess, flag->name);
    }
    fail(error, EXIT_USAGE, "%s has no flag %.80s", command->name, typed.spelling);
    if (guess.nearest)
        return error_append(error, "; did you mean --%s?", guess.nearest);
    return error_append(error, "\n  see \"dlaunch %s --help\"; another program's flags go after --",
                        command->name);
}

static int read_job_file(struct parser *parser, struct error *error)
{
    const char *path = parser->job_file;
    parser->invocation->job_file = realpath(path, NULL);
    if (job_request_read_file(parser->request, path, error) == 0)
        return 0;
    if (strcasestr(path, ".yaml") || strcasestr(path, ".yml"))
        return -1;
    return error_append(error, "\n  to run a program without a job file, put -- before it");
}

/* Every word from the launcher's name on is the launcher's, whatever it looks like. */
static int parse_launch_line(struct parser *parser, char *const *launcher, struct error *error)
{
    if (parser->command != &run_command)
        return fail(error, EXIT_USAGE,
                    "%s takes a job file, and not a line of %.80s\n"
                    "  \"dlaunch import -- %.80s ...\" makes a job file of the line; "
                    "\"dlaunch %.80s ...\" runs it",
                    parser->command->name, *launcher, *launcher, *launcher);
    if (operand_apply_prefix(parser->next, launcher, error) < 0)
        return -1;
    strlist_extend(&parser->request->line, launcher);
    while (*parser->next)
        parser->next++;
    return 0;
}

static int parse_word(struct parser *parser, struct error *error)
{
    const char *word = *parser->next;
    bool is_flag = word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
    bool takes_job = parser->command->operands != TAKES_WORDS;
    char *const *launcher = takes_job && !is_flag ? operand_find_launcher(parser->next) : NULL;
    if (launcher)
        return parse_launch_line(parser, launcher, error);
    parser->next++;
    if (is_flag)
        return parse_flag(parser, word, error);
    if (takes_job)
        return name_job_file(parser, word, error);
    strlist_add(&parser->invocation->words, word);
    return 0;
}

int invocation_parse(struct invocation *invocation, const struct command *command,
                     char *const *arguments, struct error *error)
{
    SCOPED(job_request) request = {0};
    SCOPED(parser) parser = {command, arguments, invocation, &request, NULL};
    while (*parser.next && strcmp(*parser.next, "--") != 0) {
        invocation->wants_help = text_is_one_of(*parser.next, NAMES("-h", "--help"));
        if (invocation->wants_help)
            return 0;
        if (parse_word(&parser, error) < 0)
            return -1;
    }
    if (parser.job_file && read_job_file(&parser, error) < 0)
        return -1;

    bool takes_words = command->operands == TAKES_WORDS;
    if (*parser.next)
        strlist_extend(takes_words ? &invocation->words : &request.args, parser.next + 1);
    bool job_given = request.file.source || request.setting_count > 0 || request.args.count > 0;
    if (command->operands != TAKES_JOB && !job_given)
        return 0;
    request.command_optional = command->command_optional && !request.file.source;
    invocation->job = job_load(&request, error);
    return invocation->job ? 0 : -1;
}

void invocation_clear(struct invocation *invocation)
{
    job_destroy(invocation->job);
    free(invocation->job_file);
    strlist_clear(&invocation->words);
    strlist_clear(&invocation->flags);
}

const char *invocation_flag(const struct invocation *invocation, const char *name)
{
    return env_get(&invocation->flags, name);
}
