#include "shim/standalone/exchange.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "layout/file/file.h"
#include "probe/probed_job.h"
#include "shim/standalone/rendezvous.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/process.h"

enum { INTRODUCTION_LIMIT = 4096, WORLD_LIMIT = 1 << 28 };

/* One rank, as the contact knows it. The texts point into its introduction. */
struct peer {
    struct buffer introduction;
    int fd; /* -1 for the contact itself */
    const char *host;
    const char *address;         /* its end of the connection */
    const char *contact_address; /* the other end */
    const char *master_addr;
    int master_port;
    int endpoint_port;
};

struct peers {
    struct peer *ranks;
    int size;
    int present;
};

static void peers_clear(struct peers *peers)
{
    for (int rank = 0; rank < peers->size; rank++) {
        if (peers->ranks[rank].host)
            close_on_return(&peers->ranks[rank].fd);
        buffer_clear(&peers->ranks[rank].introduction);
    }
    free(peers->ranks);
}

static void transfer_introduction(struct wire *wire, int *rank, int size, struct peer *who)
{
    wire_int(wire, rank, 0, size - 1);
    wire_borrowed_text(wire, &who->host);
    wire_borrowed_text(wire, &who->address);
    wire_borrowed_text(wire, &who->contact_address);
    wire->failed |= !who->host || !who->address || !who->contact_address;
    wire_borrowed_text(wire, &who->master_addr);
    wire_int(wire, &who->master_port, 0, UINT16_MAX);
    wire_int(wire, &who->endpoint_port, 0, UINT16_MAX);
}

static void introduce(struct buffer *out, int rank, const struct proposal *proposal,
                      const char *address, const char *contact_address)
{
    struct peer self = {.host = this_host_name(),
                        .address = address,
                        .contact_address = contact_address,
                        .master_addr = proposal->master_addr,
                        .master_port = proposal->master_port,
                        .endpoint_port = proposal->endpoint_port};
    transfer_introduction(WIRE_TO(out), &rank, RANK_LIMIT, &self);
}

/* Takes over the introduction and `*fd`, if they are those of a rank that is still missing. */
static void admit(struct peers *peers, struct buffer *introduction, int *fd)
{
    struct wire in = WIRE_FROM(introduction);
    struct peer peer = {.introduction = *introduction};
    int rank;
    transfer_introduction(&in, &rank, peers->size, &peer);
    struct peer *place = &peers->ranks[rank];
    if (in.failed || place->host)
        return;
    peer.fd = take_fd(fd);
    *place = peer;
    *introduction = (struct buffer){0};
    peers->present++;
}

static int report_absence(const struct peers *peers, struct error *error)
{
    int first = 0;
    while (peers->ranks[first].host)
        first++;
    if (errno != ETIMEDOUT)
        return fail(error, EXIT_INTERNAL,
                    "%s cannot hold a connection from each of %d ranks: %s\n"
                    "  raise its hard limit on open files, or start the job with dlaunch",
                    this_host_name(), peers->size, strerror(errno));
    return fail(error, EXIT_INTERNAL,
                "only %d of %d ranks reached %s in time; the first one missing is rank %d\n"
                "  start every rank through dlaunch-shim, or raise --start-timeout",
                peers->present, peers->size, this_host_name(), first);
}

static int gather(struct peers *peers, const struct rendezvous *rendezvous, struct error *error)
{
    if (peers->size == 1)
        return 0;
    AUTO_CLOSE int listener = rendezvous_listen(rendezvous, error);
    if (listener < 0)
        return -1;
    while (peers->present < peers->size) {
        AUTO_CLOSE int fd = rendezvous_accept(rendezvous, listener);
        if (fd < 0)
            return report_absence(peers, error);
        SCOPED(buffer) introduction = {0};
        if (rendezvous_receive(fd, &introduction, INTRODUCTION_LIMIT, rendezvous->deadline))
            admit(peers, &introduction, &fd);
    }
    return 0;
}

/* The ranks beside the contact came by loopback. They get the address that others reached it by. */
static void replace_loopback(struct peers *peers)
{
    const char *outward = NULL;
    for (int rank = 0; rank < peers->size && !outward; rank++)
        if (!address_is_loopback(peers->ranks[rank].contact_address))
            outward = peers->ranks[rank].contact_address;
    for (int rank = 0; rank < peers->size && outward; rank++)
        if (address_is_loopback(peers->ranks[rank].address))
            peers->ranks[rank].address = outward;
}

/* The host of the first rank on each node of the map; none if the map has no nodes. */
static struct strlist name_nodes(const struct jobmap *map, const struct peer *ranks)
{
    struct strlist names = {0};
    for (int rank = 0; map->node_of_rank && rank < map->size; rank++)
        if (map->node_of_rank[rank] == names.count)
            strlist_add(&names, ranks[rank].host);
    return names;
}

/* A launcher may count one host as two nodes if the host is listed twice or by two names, as Hydra
 * does. The ranks' own host names decide. */
static void place_on_real_hosts(struct jobmap *map, const struct peer *ranks)
{
    SCOPED(strlist) nodes = name_nodes(map, ranks);
    SCOPED(strlist) hosts = {0};
    for (int rank = 0; rank < map->size; rank++)
        strlist_add(&hosts,
                    map->node_of_rank ? nodes.items[map->node_of_rank[rank]] : ranks[rank].host);
    jobmap_place_by_host(map, &hosts);
}

static void list_endpoints(struct world *world, const struct peer *ranks)
{
    FOR_EACH (rank, ranks, world->size) {
        if (!rank->endpoint_port) {
            strlist_clear(&world->endpoints);
            return;
        }
        world_add_endpoint(world, rank->address, rank->endpoint_port);
    }
}

static void warn_of_unreachable_master(const char *address, int node_count)
{
    if (node_count > 1 && (strcmp(address, "localhost") == 0 || address_is_loopback(address)))
        warn_user("MASTER_ADDR is %s, which the ranks on other hosts cannot reach\n"
                  "  unset MASTER_ADDR, and dlaunch-shim finds an address",
                  address);
}

static struct world *build_world(struct peers *peers, struct jobmap *map)
{
    replace_loopback(peers);
    const struct peer *master = &peers->ranks[0];
    struct world *world = NEW(world, .job_id = xstrdup(map->job_id), .size = map->size);
    world->master_addr = xstrdup(master->master_addr ? master->master_addr : master->address);
    world->master_port = master->master_port;
    *ARRAY_ADD(world->roles, world->role_count) =
        (struct world_role){.name = xstrdup("default"), .ranks = map->size};
    place_on_real_hosts(map, peers->ranks);
    SCOPED(strlist) names = name_nodes(map, peers->ranks);
    world->hosts = hostlist_compress(&names);
    world->taskmap = world_encode_taskmap(map->node_of_rank, map->size);
    list_endpoints(world, peers->ranks);
    warn_of_unreachable_master(world->master_addr, map->node_count);
    return world;
}

/* A rank that has gone meanwhile is for the launcher to report. */
static void answer(const struct peer *peer, const struct buffer *packed_world)
{
    SCOPED(buffer) message = {0};
    wire_borrowed_text(WIRE_TO(&message), &(const char *){peer->address});
    buffer_add(&message, packed_world->data, packed_world->length);
    rendezvous_send(peer->fd, &message, NEVER);
}

static struct world *exchange_as_contact(struct jobmap *map, const struct proposal *proposal,
                                         const struct rendezvous *rendezvous, char **own_address,
                                         struct error *error)
{
    struct peer *ranks = xcalloc((size_t)map->size, sizeof(*ranks));
    SCOPED(peers) peers = {.ranks = ranks, .size = map->size};
    SCOPED(buffer) introduction = {0};
    introduce(&introduction, map->rank, proposal, "127.0.0.1", "127.0.0.1");
    admit(&peers, &introduction, &(int){-1});
    if (gather(&peers, rendezvous, error) < 0)
        return NULL;
    struct world *world = build_world(&peers, map);
    SCOPED(buffer) packed_world = {0};
    world_pack(world, &packed_world);
    for (int rank = 0; rank < map->size; rank++)
        if (rank != map->rank)
            answer(&ranks[rank], &packed_world);
    *own_address = xstrdup(ranks[map->rank].address);
    return world;
}

static struct world *exchange_with_contact(const struct jobmap *map,
                                           const struct proposal *proposal,
                                           const struct rendezvous *rendezvous, char **own_address,
                                           struct error *error)
{
    AUTO_FREE char *contact_address = NULL;
    AUTO_CLOSE int fd = rendezvous_connect(rendezvous, &contact_address, error);
    if (fd < 0)
        return NULL;
    AUTO_FREE char *address = address_of_socket(fd);
    SCOPED(buffer) introduction = {0};
    SCOPED(buffer) reply = {0};
    introduce(&introduction, map->rank, proposal, address, contact_address);
    /* The contact has a deadline, and knows who is missing. */
    if (rendezvous_send(fd, &introduction, NEVER))
        rendezvous_receive(fd, &reply, WORLD_LIMIT, NEVER);
    struct wire in = WIRE_FROM(&reply);
    wire_text(&in, own_address);
    struct world *world = world_unpack(&in);
    if (!world)
        fail(error, EXIT_INTERNAL,
             "rank %d cannot start, since dlaunch-shim on %s has failed; see its message",
             map->rank, rendezvous->host);
    return world;
}

/* The map's contact host must be known. */
static struct rendezvous rendezvous_at_contact(const struct jobmap *map, const char *name,
                                               const char *alias, double time_limit)
{
    return (struct rendezvous){.job_id = name,
                               .host = map->contact_host,
                               .secret = map->secret,
                               .alias = alias,
                               .is_local = map->node_count == 1,
                               .deadline = clock_now() + time_limit};
}

struct world *exchange_world(struct jobmap *map, const struct proposal *proposal, double time_limit,
                             char **own_address, struct error *error)
{
    if (jobmap_find_contact(map, error) < 0)
        return NULL;
    struct rendezvous rendezvous =
        rendezvous_at_contact(map, map->job_id, proposal->master_addr, time_limit);
    if (!map->is_contact)
        return exchange_with_contact(map, proposal, &rendezvous, own_address, error);

    /* The contact holds a connection from every rank, but its program keeps the usual limit. */
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    process_raise_file_limit();
    struct world *world = exchange_as_contact(map, proposal, &rendezvous, own_address, error);
    setrlimit(RLIMIT_NOFILE, &usual);
    return world;
}

static int hear_one(struct probed_job *job, int fd, double deadline, struct error *error)
{
    SCOPED(buffer) message = {0};
    if (!rendezvous_receive(fd, &message, PROBED_RANK_LIMIT, deadline))
        return 0;
    struct wire in = WIRE_FROM(&message);
    SCOPED(probed_rank) probed = {0};
    probed_rank_transfer(&in, &probed);
    return in.failed ? 0 : probed_job_add(job, &probed, error);
}

static int collect(struct probed_rank *own, const struct rendezvous *rendezvous, const char *path,
                   struct error *error)
{
    SCOPED(probed_job) job = {0};
    probed_job_add(&job, own, error);
    AUTO_CLOSE int listener = -1;
    if (job.size > 1 && (listener = rendezvous_listen(rendezvous, error)) < 0)
        return -1;
    while (!probed_job_is_complete(&job)) {
        AUTO_CLOSE int fd = rendezvous_accept(rendezvous, listener);
        if (fd < 0)
            break;
        if (hear_one(&job, fd, rendezvous->deadline, error) < 0)
            return -1;
    }
    AUTO(layout) *layout = probed_job_layout(&job);
    if (layout->warning)
        warn_user("%s", layout->warning);
    return layout_save(path, layout, error);
}

static int contribute(struct probed_rank *own, const struct rendezvous *rendezvous,
                      struct error *error)
{
    AUTO_FREE char *address = NULL;
    AUTO_CLOSE int fd = rendezvous_connect(rendezvous, &address, error);
    if (fd < 0)
        return -1;
    SCOPED(buffer) message = {0};
    probed_rank_transfer(WIRE_TO(&message), own);
    if (rendezvous_send(fd, &message, rendezvous->deadline))
        return 0;
    return fail(error, EXIT_INTERNAL, "rank %d cannot report to dlaunch-shim on %s: %s", own->rank,
                rendezvous->host, strerror(errno));
}

int exchange_record(struct jobmap *map, const struct strlist *env, const char *path,
                    double time_limit, struct error *error)
{
    SCOPED(probed_rank) own = {.rank = map->rank, .size = map->size};
    /* Every rank looks, so that none starts its program. */
    if (jobmap_find_contact(map, error) < 0 || layout_check_destination(path, error) < 0 ||
        probed_rank_take(&own, env, error) < 0)
        return -1;
    /* The shims meet again, to agree on the program's variables, under the plain name. */
    AUTO_FREE char *name = xasprintf("%s record", map->job_id);
    struct rendezvous rendezvous =
        rendezvous_at_contact(map, name, env_get(env, "MASTER_ADDR"), time_limit);
    return map->is_contact ? collect(&own, &rendezvous, path, error)
                           : contribute(&own, &rendezvous, error);
}
