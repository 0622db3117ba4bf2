#include "run/launch/assignment.h"

#include <stdlib.h>
#include <string.h>

#include "environment/world.h"
#include "hardware/bitmap.h"
#include "run/launch/placement_check.h"

int assignment_learn(struct host_links *links, const struct launch_spec *launch,
                     struct error *error)
{
    if (launch->context->line)
        return 0;
    if (placement_check(links, launch->native ? NULL : launch->layout, error) < 0)
        return -1;
    for (int i = 0; i < links->host_count; i++) {
        const struct host_link *host = links->hosts[i];
        if (host->machine < 0 || host->kind < 0)
            continue;
        AUTO_BITMAP gpus =
            host->report.allowed_gpus ? bitmap_parse(host->report.allowed_gpus) : NULL;
        if (!gpus)
            gpus = hwloc_bitmap_alloc();
        machine_describe(&links->inventory->machines[host->machine],
                         links->kinds[host->kind].hardware, host->cpus, gpus);
    }
    return 0;
}

struct layout *assignment_observe(const struct host_links *links, struct error *error)
{
    if (links->run->context->line)
        return probed_job_layout(&links->probed);
    const struct job *job = links->run->job;
    int count = links->rank_count;
    AUTO_FREE struct observation *seen = xcalloc((size_t)count, sizeof(*seen));
    for (int rank = 0; rank < count; rank++)
        seen[rank] =
            (struct observation){links->ranks[rank].host->machine, links->ranks[rank].cpus};
    bool bound = job->placement.bind_to.kind != BIND_NONE;
    return layout_observe(seen, count, bound, job, links->inventory, error);
}

const char *assignment_address_of(const struct host_link *host)
{
    const struct host_links *links = host->links;
    if (host->report.address)
        return host->report.address;
    for (int i = 0; i < links->host_count; i++)
        if (links->hosts[i]->front_end_address)
            return links->hosts[i]->front_end_address;
    return "127.0.0.1";
}

bool assignment_finds_shared_address(const struct host_links *links)
{
    SCOPED(strlist) all = {0};
    for (int i = 0; i < links->host_count; i++)
        strlist_extend(&all, links->hosts[i]->report.interfaces.addresses.items);
    strlist_sort(&all, strcmp);
    for (int i = 1; i < all.count; i++)
        if (strcmp(all.items[i - 1], all.items[i]) == 0)
            return true;
    return false;
}

static struct world *describe_world(const struct host_links *links, const struct layout *layout)
{
    const struct run_context *context = links->run->context;
    struct world *world = world_create(context->job, layout, context->job_id);
    world->restart_count = links->run->try;
    world->master_addr = xstrdup(links->master_addr ? links->master_addr
                                                    : assignment_address_of(links->ranks[0].host));
    world->keeps_step_variables = context->line && context->launcher->flavour->scheduler;
    world->master_port = links->master_port;
    for (int rank = 0; rank < layout->rank_count && links->ranks[rank].port; rank++)
        world_add_endpoint(world, assignment_address_of(links->ranks[rank].host),
                           links->ranks[rank].port);
    return world;
}

static void send_to_host(const struct host_link *host, const struct layout *layout,
                         struct host_settings settings, const struct buffer *world)
{
    const struct interfaces *interfaces = &host->report.interfaces;
    int index = strlist_find(&interfaces->addresses, assignment_address_of(host));
    const struct inventory *inventory = host->links->inventory;
    settings.node_rank = layout->ranks[host->ranks[0]].node;
    settings.interface = index >= 0 ? interfaces->names.items[index] : "lo";
    settings.name_is_unusable = host->report.name_is_unusable;
    settings.crowded =
        inventory &&
        host->rank_count > hwloc_bitmap_weight(inventory->machines[host->machine].allowed_cpus);
    SCOPED(buffer) body = {0};
    host_settings_transfer(WIRE_TO(&body), &settings);
    buffer_add(&body, world->data, world->length);
    channel_send(host->channel, MESSAGE_WORLD, &body);

    for (int i = 0; i < host->rank_count; i++) {
        buffer_consume(&body, body.length);
        int rank = host->ranks[i];
        /* The rank of a line keeps what the launcher has given it. */
        struct seat as_given = {.core_share = 1, .probed = true};
        seat_transfer(WIRE_TO(&body), &rank,
                      host->links->run->context->line ? &as_given
                                                      : (struct seat *)layout->ranks[rank].seat);
        channel_send(host->channel, MESSAGE_SEAT, &body);
    }
}

void assignment_send(const struct host_links *links, const struct layout *layout)
{
    host_links_show_warnings(links);
    AUTO(world) *world = describe_world(links, layout);
    SCOPED(buffer) packed = {0};
    world_pack(world, &packed);
    /* A line's MPI library chooses its network as it would without dlaunch. */
    struct host_settings settings = {.shared_address = !links->run->context->line &&
                                                       assignment_finds_shared_address(links)};
    for (int i = 0; i < links->host_count; i++)
        if (links->hosts[i]->rank_count > 0)
            send_to_host(links->hosts[i], layout, settings, &packed);
}

void assignment_send_checkup(const struct host_links *links, bool tries_connections)
{
    host_links_show_warnings(links);
    SCOPED(endpoints) endpoints = {0};
    for (int rank = 0; tries_connections && rank < links->rank_count; rank++)
        *ARRAY_ADD(endpoints.items, endpoints.count) = (struct endpoint){
            assignment_address_of(links->ranks[rank].host), links->ranks[rank].port};
    SCOPED(buffer) body = {0};
    endpoints_transfer(WIRE_TO(&body), &endpoints);
    for (int i = 0; i < links->host_count; i++)
        channel_send(links->hosts[i]->channel, MESSAGE_CHECKUP, &body);
}
