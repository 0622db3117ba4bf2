#include "launchers/hydra.h"

#include <string.h>

#include "util/address.h"
#include "util/env.h"

/* Before the number of the process group that wrote a line. The shims are group 0. */
#define GROUP_TAG "dlaunch-group-"

/* Hydra would tell the other hosts to find it at "localhost". */
static bool mixes_loopback_with_others(const struct host_set *hosts)
{
    for (int i = 0; i < hosts->count; i++) {
        const char *name = hosts->items[i].name;
        if (host_names_match(name, "localhost") || address_is_loopback(name))
            return hosts->count > 1;
    }
    return false;
}

/* Hydra refuses a second way of tagging. */
static bool user_tags_output(const struct strlist *args)
{
    for (int i = 0; i < args->count; i++)
        if (strcmp(args->items[i], "-l") == 0 || strstr(args->items[i], "-prepend-"))
            return true;
    return false;
}

bool hydra_read_line(struct launcher_line *line)
{
    if (!text_starts_with(line->text, GROUP_TAG))
        return false;
    bool spawned = number_after(line->text, GROUP_TAG) > 0;
    const char *end = strchr(line->text, ':');
    line->text = end ? end + 1 : line->text;
    return spawned;
}

void hydra_add_basics(const struct launch_request *request, struct launch_command *command)
{
    if (!user_tags_output(&request->job->launcher.args))
        STRLIST_ADD(&command->argv, "-prepend-pattern", GROUP_TAG "%g:");
    /* An outer srun leaves this. The proxies' step would then give the ranks a second PMI. */
    env_unset(&command->env, "SLURM_MPI_TYPE");
    env_set(&command->env, HYDRA_LAST_VARIABLE, "");
    if (request->address)
        STRLIST_ADD(&command->argv, "-localhost", request->address);
    else if (mixes_loopback_with_others(request->hosts))
        STRLIST_ADD(&command->argv, "-localhost", this_host_name());
}

void hydra_add_program(const struct launch_request *request, struct rank_range ranks,
                       struct launch_command *command)
{
    /* By default Hydra copies the whole environment, this host's own variables too. It still does
     * for spawned processes, which have no shim; and -genvlist would kill its proxies then. */
    SCOPED(strlist) names = strlist_copy(request->exports->items);
    for (int i = 0; i < command->env.count; i++) {
        const char *entry = command->env.items[i];
        if (env_matches(entry, NAMES("MV?_ENABLE_AFFINITY", "I_MPI_*", MPI_OBSTACLE_VARIABLE)))
            strlist_add_owned(&names, env_name(entry));
    }
    AUTO_FREE char *joined = strlist_join(&names, ",");
    STRLIST_ADD(&command->argv, "-envlist", joined, "-wdir", "/", "-n");
    strlist_addf(&command->argv, "%d", ranks.count);
    if (ranks.first > 0)
        launch_command_repeat_option(command, request, "-env", 2);
}

static bool lists_variables(const struct strlist *words)
{
    for (int i = 0; i < words->count; i++)
        if (text_matches_any(words->items[i], NAMES("-genvlist", "-genvnone", "-genvall")))
            return true;
    return false;
}

/* Hydra passes on the whole environment, unless the line lists the variables that it wants. */
void hydra_adapt_line(const struct launch_request *request, struct launch_command *command)
{
    AUTO_FREE char *exports = strlist_join(request->exports, ",");
    SCOPED(strlist) typed = command->argv;
    command->argv = (struct strlist){0};
    strlist_add(&command->argv, typed.items[0]);
    if (!request->launcher_has_output)
        STRLIST_ADD(&command->argv, "-prepend-pattern", GROUP_TAG "%g:");
    if (text_is_one_of("none", NAMES(env_get(&command->env, "HYDRA_ENV"))) &&
        !lists_variables(&typed))
        STRLIST_ADD(&command->argv, "-genvlist", exports);
    bool in_options = true;
    for (char **word = typed.items + 1; *word; word++) {
        in_options = strcmp(*word, ":") == 0 || (in_options && strcmp(*word, request->shim) != 0);
        bool lists_none = in_options && text_matches_any(*word, NAMES("-*envnone"));
        bool lists_some = in_options && text_matches_any(word[-1], NAMES("-*envlist"));
        if (lists_none)
            STRLIST_ADD(&command->argv, strchr(*word, 'g') ? "-genvlist" : "-envlist", exports);
        else if (lists_some)
            strlist_addf(&command->argv, "%s,%s", *word, exports);
        else
            strlist_add(&command->argv, *word);
    }
    env_set(&command->env, HYDRA_LAST_VARIABLE, "");
}

int hydra_host_turns(const struct launch_request *request, struct host_set *turns,
                     struct error *error)
{
    const struct map_policy *map = &request->job->placement.map_by;
    const struct rank_policy *rank_by = &request->job->placement.rank_by;
    if (map->span || (map->kind == MAP_PPR && map->object != OBJECT_NODE))
        return launch_request_refuse(request, "map_by", error);
    bool dealt = map->kind == MAP_NODE;
    if (rank_by->kind != RANK_DEFAULT && rank_by->kind != (dealt ? RANK_NODE : RANK_SLOT))
        return launch_request_refuse(request, "rank_by", error);

    const struct host_set *hosts = request->hosts;
    for (int i = 0; i < hosts->count; i++) {
        /* Hydra deals on, whatever the slots. */
        int dealt_here = (request->rank_count - i + hosts->count - 1) / hosts->count;
        if (dealt && dealt_here > hosts->items[i].slots && !request->job->placement.oversubscribe)
            return launch_request_refuse(request, "map_by", error);
        int turn = map->kind == MAP_PPR ? map->per_object : hosts->items[i].slots;
        host_set_add(turns, hosts->items[i].name, dealt ? 1 : turn);
    }
    return 0;
}

/* Both speak PMI-1, and so do all the libraries that stem from MPICH. */
bool hydra_can_start(const struct launcher *launcher, const struct mpi_library *library)
{
    (void)launcher;
    return library->kind->started_by == STARTED_BY_PMI;
}

const struct line_obstacle hydra_obstacles[] = {
    {NAMES("-path", "-gpath"), ACTS_ON_PROGRAM},
    {0},
};

const char *const hydra_start_failures[] = {
    SSH_FAILURES,  "execvp error", "unable to connect from", "unable to get host address",
    SRUN_FAILURES, NULL,
};
