#include "cli/arguments.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "spec/load.h"
#include "spec/spelling.h"
#include "util/env.h"
#include "util/text.h"

const struct job_flag job_flags[] = {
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
};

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

static int apply_job_flag(struct parser *parser, const struct job_flag *flag,
                          const struct typed_flag *typed, struct error *error)
{
    const char *argument = take_argument(parser, typed, flag->argument, error);
    if (!argument)
        return -1;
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

static int parse_job_file(struct parser *parser, const char *path, struct error *error)
{
    if (parser->request->file.source)
        return fail(error, EXIT_USAGE,
                    "unexpected \"%.80s\" after the job file\n"
                    "  arguments for the command go after --",
                    path);
    parser->invocation->job_file = realpath(path, NULL);
    if (job_request_read_file(parser->request, path, error) == 0)
        return 0;
    if (strcasestr(path, ".yaml") || strcasestr(path, ".yml"))
        return -1;
    return error_append(error, "\n  to run a program without a job file, put -- before it");
}

static int parse_word(struct parser *parser, const char *word, struct error *error)
{
    if (word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]))
        return parse_flag(parser, word, error);
    if (parser->command->operands != TAKES_WORDS)
        return parse_job_file(parser, word, error);
    strlist_add(&parser->invocation->words, word);
    return 0;
}

int invocation_parse(struct invocation *invocation, const struct command *command,
                     char *const *arguments, struct error *error)
{
    SCOPED(job_request) request = {0};
    struct parser parser = {command, arguments, invocation, &request};
    while (*parser.next && strcmp(*parser.next, "--") != 0)
        if (parse_word(&parser, *parser.next++, error) < 0)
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

bool arguments_ask_for_help(char *const *arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, "--help") == 0 || strcmp(*arguments, "-h") == 0)
            return true;
    return false;
}
