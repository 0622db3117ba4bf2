#include "environment/preview.h"

#include <string.h>

#include "environment/identity.h"
#include "environment/variables.h"
#include "util/env.h"

#define PORT_PLACEHOLDER "<a free port>"

/* The world holds the master's port as a number, so it gets one that no port can be. */
enum { UNKNOWN_PORT = 1999999997 };

static struct world *imagine_world(const struct job *job, const struct layout *layout)
{
    struct world *world = world_create(job, layout, "<a new id>");
    world->is_preview = true;
    world->master_addr = xasprintf("<an address of %s>", layout->nodes[0].host);
    world->master_port = job->network.master_port ? job->network.master_port : UNKNOWN_PORT;
    if (frameworks_want_endpoints(&job->frameworks, layout->rank_count)) {
        for (int rank = 0; rank < layout->rank_count; rank++)
            strlist_addf(&world->endpoints, "<%s>:<port>",
                         layout->nodes[layout->ranks[rank].node].host);
    }
    return world;
}

static char *with_placeholders(const char *entry)
{
    AUTO_FREE char *port = xasprintf("%d", UNKNOWN_PORT);
    struct buffer text = {0};
    for (const char *found; (found = strstr(entry, port)); entry = found + strlen(port))
        buffer_printf(&text, "%.*s" PORT_PLACEHOLDER, (int)(found - entry), entry);
    buffer_add_text(&text, entry);
    return buffer_take(&text);
}

int preview_variables(const struct job *job, const struct layout *layout, int rank,
                      const struct strlist *env, struct strlist *variables, struct error *error)
{
    AUTO(world) *world = imagine_world(job, layout);
    struct seat seat = *layout->ranks[rank].seat;
    if (!layout_needs_devices(job))
        seat.nic = NULL; /* a run would not look for one */
    const struct strlist *job_env = &role_of_rank(job->roles, job->role_count, rank)->env;
    SCOPED(strlist) full = strlist_copy(env->items);
    forwarding_drop_identity(&full);
    env_set(&full, "DLAUNCH_SCRATCH", "<a private folder>");
    /* An empty environment shows what dlaunch sets even where the caller has the same value. */
    SCOPED(strlist) always_set = {0};
    if (variables_add_rank(&full, job_env, world, rank, &seat, error) < 0 ||
        variables_add_rank(&always_set, &(struct strlist){0}, world, rank, &seat, error) < 0)
        return -1;
    for (int i = 0; i < full.count; i++) {
        const char *entry = full.items[i];
        AUTO_FREE char *name = env_name(entry);
        if (strcmp(name, CHOSEN_VARIABLE) == 0)
            continue;
        if (env_get(&always_set, name) || env_get(job_env, name) || strlist_find(env, entry) < 0)
            strlist_add_owned(variables, with_placeholders(entry));
    }
    strlist_sort(variables, strcmp);
    return 0;
}
