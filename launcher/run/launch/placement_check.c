#include "run/launch/placement_check.h"

#include <string.h>

enum match { MATCH_NO, MATCH_UNKNOWN, MATCH_YES };

static const char *name_of(const struct host_links *links, int machine)
{
    return links->inventory->machines[machine].host.name;
}

static enum match match(const struct host_link *host, const char *name)
{
    if (host_names_match(name, host->report.name))
        return MATCH_YES;
    SCOPED(strlist) addresses = address_resolve(name);
    for (int i = 0; i < addresses.count; i++) {
        const char *address = addresses.items[i];
        if (address_is_loopback(address)
                ? !host->front_end_address
                : strlist_find(&host->report.interfaces.addresses, address) >= 0)
            return MATCH_YES;
    }
    return addresses.count > 0 ? MATCH_NO : MATCH_UNKNOWN;
}

/* The machine that bears this host's own name, or -1. */
static int namesake_of(const struct host_link *host)
{
    for (int machine = 0; machine < host->links->inventory->machine_count; machine++)
        if (host_names_match(name_of(host->links, machine), host->report.name))
            return machine;
    return -1;
}

static int misplaced(const struct host_link *host, int rank, int machine, struct error *error)
{
    return fail(
        error, EXIT_INTERNAL,
        "the launcher put rank %d on %s, but it belongs on %s\n"
        "  no program was started\n"
        "  check launcher.args and the launcher's own settings; --dry-run shows its command",
        rank, host->report.name, name_of(host->links, machine));
}

/* `rank`, meant for `machine`, is on a host that stands for another machine already. */
static int refuse_second(const struct host_link *host, int rank, int machine, struct error *error)
{
    const char *name = name_of(host->links, machine);
    if (match(host, name) == MATCH_NO)
        return misplaced(host, rank, machine, error);
    return fail(error, EXIT_USAGE,
                "%s and %s are the same host, %s\n  name it once, with all its slots",
                name_of(host->links, host->machine), name, host->report.name);
}

static int check_plan(struct host_links *links, const struct layout *planned, struct error *error)
{
    AUTO_FREE bool *taken = xcalloc((size_t)links->inventory->machine_count, sizeof(*taken));
    for (int rank = 0; rank < planned->rank_count; rank++) {
        struct host_link *host = links->ranks[rank].host;
        int machine = planned->nodes[planned->ranks[rank].node].machine;
        if (host->machine == machine)
            continue;
        if (host->machine >= 0)
            return refuse_second(host, rank, machine, error);
        enum match matched = match(host, name_of(links, machine));
        if (matched == MATCH_UNKNOWN && namesake_of(host) >= 0) {
            host->machine = namesake_of(host);
            return refuse_second(host, rank, machine, error);
        }
        if (matched == MATCH_NO || taken[machine])
            return misplaced(host, rank, machine, error);
        host->machine = machine;
        taken[machine] = true;
    }
    return 0;
}

static int first_free_match(const struct host_link *host, const bool *taken, enum match wanted)
{
    int namesake = namesake_of(host);
    if (namesake >= 0)
        return taken[namesake] ? -1 : namesake;
    for (int machine = 0; machine < host->links->inventory->machine_count; machine++)
        if (!taken[machine] && match(host, name_of(host->links, machine)) == wanted)
            return machine;
    return -1;
}

static int identify_hosts(struct host_links *links, struct error *error)
{
    AUTO_FREE bool *taken = xcalloc((size_t)links->inventory->machine_count, sizeof(*taken));
    for (int rank = 0; rank < links->rank_count; rank++) {
        struct host_link *host = links->ranks[rank].host;
        if (host->machine >= 0)
            continue;
        host->machine = first_free_match(host, taken, MATCH_YES);
        if (host->machine < 0)
            host->machine = first_free_match(host, taken, MATCH_UNKNOWN);
        if (host->machine < 0)
            return fail(error, EXIT_INTERNAL,
                        "the launcher put rank %d on %s, which is none of the job's hosts\n"
                        "  no program was started",
                        rank, host->report.name);
        taken[host->machine] = true;
    }
    return 0;
}

int placement_check(struct host_links *links, const struct layout *planned, struct error *error)
{
    return planned ? check_plan(links, planned, error) : identify_hosts(links, error);
}
