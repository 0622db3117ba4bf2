#include "sharing/claims.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "hardware/bitmap.h"
#include "util/address.h"
#include "util/hostlist.h"

enum { HOLDERS_NAMED = 3, LONGEST_NAME = 60 };

void claims_clear(struct claims *claims)
{
    FOR_EACH (claim, claims->items, claims->count) {
        free(claim->job_id);
        free(claim->job_name);
        free(claim->host);
        hwloc_bitmap_free(claim->cpus);
        hwloc_bitmap_free(claim->gpus);
    }
    free(claims->items);
    *claims = (struct claims){0};
}

/* Another user's text is going to be shown on this user's terminal. */
static char *printable_copy(const char *text)
{
    char *copy = xstrndup(text ? text : "", LONGEST_NAME);
    for (char *letter = copy; *letter; letter++)
        if (!isprint((unsigned char)*letter))
            *letter = '?';
    return copy;
}

static const char *own_name_of(const char *host)
{
    bool is_loopback = host_names_match(host, "localhost") || address_is_loopback(host);
    return is_loopback ? this_host_name() : host;
}

struct claim *claims_add(struct claims *claims, const char *job_id, const char *job_name,
                         const char *host)
{
    struct claim *claim = ARRAY_ADD(claims->items, claims->count);
    *claim = (struct claim){.job_id = printable_copy(job_id),
                            .job_name = printable_copy(job_name),
                            .host = xstrdup(own_name_of(host)),
                            .cpus = hwloc_bitmap_alloc(),
                            .gpus = hwloc_bitmap_alloc()};
    return claim;
}

struct claim *claims_add_copy(struct claims *claims, const struct claim *model)
{
    struct claim *claim = claims_add(claims, model->job_id, model->job_name, model->host);
    hwloc_bitmap_copy(claim->cpus, model->cpus);
    hwloc_bitmap_copy(claim->gpus, model->gpus);
    claim->cpu_count = model->cpu_count;
    claim->is_provisional = model->is_provisional;
    return claim;
}

void claims_add_all(struct claims *claims, const struct claims *models)
{
    FOR_EACH (model, models->items, models->count)
        claims_add_copy(claims, model);
}

static void add_list(hwloc_bitmap_t set, const char *list)
{
    AUTO_BITMAP listed = bitmap_parse(list);
    if (listed)
        hwloc_bitmap_or(set, set, listed);
}

/* An unbound rank has a mask too if the job forgoes some CPUs. That mask is the job's own only if
 * those CPUs were given to it. */
static bool holds_its_mask(const struct seat *seat, const struct machine *machine)
{
    bool is_unbound = seat->binding == BINDING_UNWANTED || seat->binding == BINDING_OUTNUMBERED ||
                      seat->binding == BINDING_NOT_GRANTED || seat->binding == BINDING_UNDER_QUOTA;
    return !is_unbound || machine->given_cpus;
}

void claims_add_layout(struct claims *claims, const struct layout *layout, const struct job *job,
                       const struct inventory *inventory)
{
    int first = claims->count;
    for (int node = 0; node < layout->node_count; node++)
        claims_add(claims, NULL, NULL, layout->nodes[node].host);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        const struct layout_rank *placed = &layout->ranks[rank];
        const struct machine *machine = &inventory->machines[layout->nodes[placed->node].machine];
        struct claim *claim = &claims->items[first + placed->node];
        int stated = role_of_rank(job->roles, job->role_count, rank)->cpus_per_rank;
        claim->cpu_count += stated > 0 ? stated : MAX(machine->host.cpus_per_slot, 1);
        if (!placed->seat)
            continue;
        add_list(claim->gpus, placed->seat->gpus);
        if (holds_its_mask(placed->seat, machine))
            add_list(claim->cpus, placed->seat->cpus);
    }
}

void claims_pack(const struct claims *claims, struct buffer *out)
{
    wire_put_int(out, claims->count);
    FOR_EACH (claim, claims->items, claims->count) {
        AUTO_FREE char *cpus = bitmap_text(claim->cpus);
        AUTO_FREE char *gpus = bitmap_text(claim->gpus);
        const char *texts[] = {claim->job_id, claim->job_name, claim->host, cpus, gpus};
        for (size_t i = 0; i < LENGTH_OF(texts); i++)
            wire_borrowed_text(WIRE_TO(out), &texts[i]);
        wire_put_int(out, claim->cpu_count);
        wire_put_int(out, claim->is_provisional);
    }
}

void claims_unpack(struct claims *claims, struct wire *in)
{
    enum { ID, NAME, HOST, CPUS, GPUS, TEXT_COUNT };
    for (int left = wire_get_int(in, 0, HOST_LIMIT); left > 0; left--) {
        const char *texts[TEXT_COUNT];
        for (int i = 0; i < TEXT_COUNT; i++)
            wire_borrowed_text(in, &texts[i]);
        int cpu_count = wire_get_int(in, 0, INT_MAX);
        bool is_provisional = wire_get_int(in, 0, 1);
        if (in->failed || !texts[HOST])
            return;
        struct claim *claim = claims_add(claims, texts[ID], texts[NAME], texts[HOST]);
        add_list(claim->cpus, texts[CPUS]);
        add_list(claim->gpus, texts[GPUS]);
        claim->cpu_count = MIN(cpu_count, BITMAP_LIMIT);
        claim->is_provisional = is_provisional;
    }
}

bool claim_is_on(const struct claim *claim, const char *name)
{
    return host_names_match(claim->host, name) || host_names_match(claim->host, own_name_of(name));
}

bool claims_collide(const struct claim *a, const struct claim *b)
{
    bool share_something =
        hwloc_bitmap_intersects(a->cpus, b->cpus) || hwloc_bitmap_intersects(a->gpus, b->gpus);
    return share_something && host_names_match(a->host, b->host);
}

char *claims_describe_holders(const struct claims *claims)
{
    SCOPED(strlist) holders = {0};
    FOR_EACH (claim, claims->items, claims->count) {
        AUTO_FREE char *holder = xasprintf("%s (%s)", claim->job_name, claim->job_id);
        strlist_add_once(&holders, holder);
    }
    struct buffer text = {0};
    for (int i = 0; i < MIN(holders.count, HOLDERS_NAMED); i++) {
        const char *separator = i == holders.count - 1 ? " and " : ", ";
        buffer_printf(&text, "%s%s", i > 0 ? separator : "", holders.items[i]);
    }
    int rest = holders.count - HOLDERS_NAMED;
    if (rest > 0)
        buffer_printf(&text, " and %d more job%s", rest, plural(rest));
    return buffer_take(&text);
}
