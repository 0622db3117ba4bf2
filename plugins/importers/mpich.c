/* The mpiexec of MPICH and MVAPICH. */
#include <string.h>

#include "importers/hydra.h"
#include "util/text.h"

static const struct import_option options[] = {
    {"bind-to binding", 1, .mark = "bind"},
    {"map-by", 1, .mark = "map"},
    {"gpus-per-proc g", 1, .key = GPUS_PER_RANK},
    {"membind", 1, .refusal = "see placement.bind_memory"},
    {"rankmap", 1, .doubt = "see placement.per_rank"},
    {0},
};

static const struct import_option variables[] = {
    {"HYDRA_BINDING", 1, .mark = "bind"},
    {"HYDRA_MAPPING", 1, .mark = "map"},
    {"HYDRA_HOST_FILE", 1, .key = "hostfile"},
    {"HYDRA_IFACE", 1, .key = "network.interface"},
    {"MV2_CPU_* MV2_HYBRID_* MVP_CPU_*", 1,
     .doubt = "the MPI library uses it to bind the ranks again"},
    {"HYDRA_* MPIEXEC_*", 1, .refusal = BEARS_ON_THE_LAUNCH},
    {0},
};

/* So many objects of a type, as in core:2. */
struct extent {
    enum object_type type;
    int count; /* 0 for none */
};

static bool read_extent(const char *text, struct extent *extent)
{
    *extent = (struct extent){0};
    if (!text || strcmp(text, "none") == 0)
        return true;
    const char *colon = strchrnul(text, ':');
    AUTO_FREE char *name = xstrndup(text, (size_t)(colon - text));
    struct bind_policy policy;
    if (bind_policy_parse(strcmp(name, "rr") == 0 ? "hwthread" : name, &policy,
                          &(struct error){0}) < 0)
        return false;
    extent->type = policy.object;
    return policy.kind == BIND_OBJECT &&
           text_to_int(*colon ? colon + 1 : "1", 1, 4096, &extent->count);
}

/* As in user:1,0,2+4,5-7. Ranks past the end of the list are unbound. */
static void bind_as_listed(struct import *import, const char *text)
{
    SCOPED(strlist) lists = strlist_of_pieces(text, ",");
    for (int i = 0; i < lists.count; i++)
        for (char *plus = lists.items[i]; (plus = strchr(plus, '+'));)
            *plus = ',';
    import_state_cpus(import, &lists, "none");
}

static void state_binding(struct import *import)
{
    const char *stated = import_mark(import, "bind");
    struct extent bind, map;
    import_consider(import, "-bind-to %s", stated ? stated : "none");
    if (stated && text_starts_with(stated, "user:")) {
        bind_as_listed(import, stated + strlen("user:"));
    } else if (!read_extent(stated, &bind) || !read_extent(import_mark(import, "map"), &map)) {
        import_doubt(import, NOT_MODELLED);
    } else if (bind.count == 0) {
        import_set(import, BIND_TO, "none");
    } else if (bind.type == OBJECT_CORE && bind.count > 1) {
        import_setf(import, CPUS_PER_RANK, "%d", bind.count);
    } else {
        import_set(import, BIND_TO, object_name(bind.type));
        import_set(import, MAP_BY, object_name(map.count > 0 ? map.type : bind.type));
        import_set(import, RANK_BY, "slot");
    }
}

static void finish(struct import *import)
{
    state_binding(import);
    if (hydra_names_hosts(import) || import_get(import, CPUS_PER_RANK))
        import_set_default(import, MAP_BY, "slot");
    if (import_rank_count(import) == 0 && !hydra_names_hosts(import) && !import->script)
        import_set(import, "ranks", "1");
}

/* Processes go to each stretch of mapped objects in turn, and move on within it each time round. */
static void bind_process(struct forecast *forecast, struct forecast_rank *rank, int index,
                         struct extent bind, struct extent map)
{
    int mapped = forecast_objects(forecast, map.type),
        total = forecast_objects(forecast, bind.type);
    int stretches = 1;
    while (stretches * map.count % mapped != 0)
        stretches++;
    int start = index % stretches * map.count % mapped;
    int first =
        forecast->hardware->pus[start * (forecast->hardware->pu_count / mapped)].object[bind.type];
    int within = total * map.count / mapped;
    for (int i = 0; i < bind.count; i++) {
        int step = within >= bind.count ? (index / stretches * bind.count + i) % within : i;
        forecast_bind(forecast, rank, bind.type, (first + step) % total);
    }
}

/* A host that is named again after another is a new host to Hydra, whose binding starts over. */
static void merge_neighbours(struct forecast *forecast)
{
    int kept = 0;
    for (int i = 0; i < forecast->mention_count; i++) {
        struct mention mention = forecast->mentions[i];
        mention.count += mention.count == 0;
        if (kept > 0 && forecast->mentions[kept - 1].host == mention.host)
            forecast->mentions[kept - 1].count += mention.count;
        else
            forecast->mentions[kept++] = mention;
    }
    forecast->mention_count = kept;
}

static void foresee(const struct import *import, struct forecast *forecast)
{
    merge_neighbours(forecast);
    for (int i = 0; i < forecast->mention_count && import_get(import, "ranks_per_node"); i++)
        forecast->mentions[i].count = import_count(import, "ranks_per_node");
    hydra_deal(import, forecast);

    if (forecast->cpus_as_stated && forecast->mention_count > forecast->hosts.count)
        forecast->cpus_unknown =
            "mpiexec starts the list over each time a host is named again, and the job does not";
    struct extent bind, map;
    if (!read_extent(import_mark(import, "bind"), &bind) || bind.count == 0 ||
        !forecast_can_bind(forecast))
        return;
    if (!read_extent(import_mark(import, "map"), &map) || map.count == 0)
        map = bind;
    forecast->refused =
        forecast_objects(forecast, bind.type) == 0 || forecast_objects(forecast, map.type) == 0;
    AUTO_FREE int *placed = xcalloc((size_t)forecast->mention_count, sizeof(*placed));
    for (int i = 0; i < forecast->rank_count && !forecast->refused; i++)
        bind_process(forecast, &forecast->ranks[i], placed[forecast->ranks[i].mention]++, bind,
                     map);
}

const struct dialect mpich_dialect = {
    .name = "mpich",
    .title = "MPICH",
    .flavour = "mpich",
    .one_host = true,
    .options = options,
    .more_options = hydra_options,
    .variables = variables,
    .finish = finish,
    .forecast = foresee,
};
