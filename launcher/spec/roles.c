/* The programs of a job. A role is the job's own program, with the role's keys laid over it. */
#include "spec/draft.h"

#include <ctype.h>
#include <string.h>

#include "spec/spelling.h"

enum {
    ROLE_LIMIT = 256,
    ROLE_NAME_LIMIT = 64,
    PROGRAMS_SIZE_LIMIT = 16 << 20, /* the commands and variables of all roles together */
};

static bool is_role_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_' && *c != '-')
            return false;
    return *name && strlen(name) <= ROLE_NAME_LIMIT;
}

static size_t list_size(const struct strlist *list)
{
    size_t size = 0;
    for (int i = 0; i < list->count; i++)
        size += strlen(list->items[i]) + 1 + sizeof(char *);
    return size;
}

static size_t program_size(const struct role *role)
{
    return (role->script ? strlen(role->script) : 0) + list_size(&role->args) +
           list_size(&role->env);
}

static bool has_own_command(const struct node *entry)
{
    for (int i = 0; i < entry->count; i++)
        if (spelled_alike(entry->children[i]->key, "command"))
            return true;
    return false;
}

/* Adds a copy of the job's own program, with no ranks yet. Only a role can state hosts, so the
 * program has none to copy. */
static struct role *start_role(struct draft *draft, const char *name)
{
    const struct role *program = &draft->program;
    struct role *role = ARRAY_ADD(draft->job.roles, draft->job.role_count);
    *role = *program;
    role->name = xstrdup(name);
    role->ranks = 0;
    role->script = xstrdup_or_null(program->script);
    role->workdir = xstrdup(program->workdir);
    role->args = strlist_copy(program->args.items);
    role->env = strlist_copy(program->env.items);
    return role;
}

/* What the roles so far add up to. */
struct role_totals {
    size_t size;
    bool job_command_used;
    bool has_main_role;
};

/* Applies the keys of every layer that names the role, in the order of the layers. */
static int read_role(const struct draft *draft, struct role *role, struct role_totals *totals,
                     struct error *error)
{
    bool own_command = false;
    for (int i = 0; i < draft->roles.count; i++) {
        const struct node *entry = draft->roles.items[i];
        if (strcmp(entry->key, role->name) != 0)
            continue;
        if (draft_apply_role(role, entry, error) < 0)
            return -1;
        own_command |= has_own_command(entry);
    }
    totals->size += program_size(role);
    totals->job_command_used |= !own_command;
    totals->has_main_role |= !role->daemon;
    return 0;
}

/* The ranks that follow from a role's ranks_per_node, or from its hosts' slots; or 0. */
static long long ranks_on_hosts(const struct role *role, const struct job *job)
{
    int nodes = job->nodes ? job->nodes : job->hosts.count - job->spares;
    long long ranks = role->hosts.count || nodes < 0 ? 0 : (long long)role->ranks_per_node * nodes;
    for (int i = 0; i < role->hosts.count; i++) {
        int here = role_ranks_on(role, &role->hosts.items[i]);
        if (here == 0)
            return 0;
        ranks += here;
    }
    return ranks;
}

static int add_role(struct draft *draft, const struct node *entry, struct role_totals *totals,
                    struct error *error)
{
    struct job *job = &draft->job;
    if (!is_role_name(entry->key))
        return fail(error, EXIT_USAGE, "a role's name is up to %d ASCII letters, digits, - and _",
                    ROLE_NAME_LIMIT);
    if (job->role_count == ROLE_LIMIT)
        return fail(error, EXIT_USAGE, "there are more roles than the limit of %d", ROLE_LIMIT);

    struct role *role = start_role(draft, entry->key);
    if (read_role(draft, role, totals, error) < 0)
        return -1;
    long long ranks = role->ranks ? role->ranks : ranks_on_hosts(role, job);
    if (ranks == 0)
        return fail(error, EXIT_USAGE, "the role \"%s\" does not state its ranks%s", role->name,
                    role->ranks_per_node
                        ? "\n  with ranks_per_node, give the job nodes or the role hosts"
                        : "");
    if (job->ranks + ranks > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "the roles pass the limit of %d ranks", RANK_LIMIT);
    role->ranks = (int)ranks;
    job->ranks += role->ranks;
    if (totals->size > PROGRAMS_SIZE_LIMIT)
        return fail(error, EXIT_USAGE, "the roles' commands and variables pass the limit of %d MiB",
                    PROGRAMS_SIZE_LIMIT >> 20);
    return 0;
}

static bool has_role(const struct job *job, const char *name)
{
    for (int i = 0; i < job->role_count; i++)
        if (strcmp(job->roles[i].name, name) == 0)
            return true;
    return false;
}

static int check_size(const struct draft *draft, struct error *error)
{
    const struct job *job = &draft->job;
    long long capacity = (long long)job->nodes * job->ranks_per_node;
    if (draft->program.ranks && draft->program.ranks != job->ranks)
        return fail_at(error, draft_origin(draft, "ranks")->location,
                       "ranks is %d, but the roles have %d\n  set roles.NAME.ranks instead",
                       draft->program.ranks, job->ranks);
    if (job->ranks < job->nodes || (capacity > 0 && job->ranks > capacity))
        return fail_at(error, draft_origin(draft, "nodes")->location,
                       "the roles have %d rank%s, too %s for %d node%s\n  change or remove nodes",
                       job->ranks, plural(job->ranks), job->ranks < job->nodes ? "few" : "many",
                       job->nodes, plural(job->nodes));
    return 0;
}

int draft_make_roles(struct draft *draft, const struct strlist *args, struct error *error)
{
    struct job *job = &draft->job;
    bool for_setup = job->setup.count > 0 && job->setup_shell.count > 0;
    strlist_extend(for_setup ? &job->setup_args : &draft->program.args, args->items);
    if (draft->roles.count == 0) {
        start_role(draft, "default");
        job->ranks = draft->program.ranks;
        return 0;
    }

    struct role_totals totals = {0};
    for (int i = 0; i < draft->roles.count; i++) {
        const struct node *entry = draft->roles.items[i];
        if (!has_role(job, entry->key) && add_role(draft, entry, &totals, error) < 0)
            return error_locate(error, entry->key_location);
    }
    if (!totals.has_main_role)
        return fail_at(error, draft_origin(draft, "roles")->location,
                       "every role is a daemon, so the job would end at once\n"
                       "  remove daemon from the main role; the job ends when that role ends");
    if (args->count > 0 && !for_setup && !totals.job_command_used)
        return fail(error, EXIT_USAGE,
                    "the arguments after -- are for the job's command, but every role has its own\n"
                    "  move the command that takes them to the top level");
    return check_size(draft, error);
}
