#include "run/launch/host_links.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "util/hostlist.h"
#include "util/net.h"

enum { LAST_OUTPUTS_KEPT = 2048 };

struct keepalive {
    struct host_links *links;
    struct channel *channel;
    char *host;
};

/* Each kind of hardware is asked of the first host that has it. */
static void note_hardware(struct host_link *host)
{
    struct host_links *links = host->links;
    uint64_t hash = host->report.hardware_hash;
    for (host->kind = 0; host->kind < links->kind_count; host->kind++)
        if (links->kinds[host->kind].hash == hash)
            return;
    ARRAY_ADD(links->kinds, links->kind_count)->hash = hash;
    ADD_EVENT(links->run, EVENT_HARDWARE_ASKED, .host = host->report.name);
    channel_send(host->channel, MESSAGE_SEND_HARDWARE, NULL);
}

static bool on_host_report(struct host_link *host, struct wire *body)
{
    host_report_transfer(body, &host->report);
    if (host->report.problem) {
        run_fail(host->links->run, EXIT_INTERNAL, "on %s, %s", host->report.name,
                 host->report.problem);
    } else if (host->report.hardware_hash) {
        note_hardware(host);
    }
    return true;
}

static bool on_hardware(struct host_link *host, struct wire *body)
{
    struct host_links *links = host->links;
    if (host->kind < 0 || links->kinds[host->kind].hardware)
        return false;
    struct hardware *hardware = hardware_unpack(body);
    if (!hardware)
        return false;
    links->kinds[host->kind].hardware = inventory_add_kind(links->inventory, hardware);
    ADD_EVENT(links->run, EVENT_HARDWARE_RECEIVED, .host = host->report.name);
    return true;
}

static void note_check_in(struct host_link *host, const struct report *report)
{
    struct check_in *rank = &host->links->ranks[report->rank];
    rank->cpus = xstrdup(report->text);

    rank->is_bound = report->number;
    rank->port = report->port;
    if (report->rank == 0) {
        host->links->master_port = report->master_port;
        host->links->master_addr = xstrdup_or_null(report->master_addr);
    }
    AUTO_BITMAP cpus = bitmap_parse(report->text);
    if (cpus)
        hwloc_bitmap_or(host->cpus, host->cpus, cpus);
}

/* Which rank is to blame may come out only later; it is among the first to go. */
static bool keeps_last_output(struct host_links *links, const struct report *report)
{
    int *kept = &links->last_outputs[links->run->progress.ranks[report->rank].stopped];
    return *report->text && ((*kept)++ < LAST_OUTPUTS_KEPT || mpi_has_abort_notice(report->text));
}

static void add_report(struct host_link *host, const struct report *report)
{
    static const enum event_kind kinds[REPORT_KIND_COUNT] = {
        [REPORT_CHECKED_IN] = EVENT_CHECKED_IN,
        [REPORT_READY] = EVENT_READY,
        [REPORT_REFUSED] = EVENT_FAILED,
        [REPORT_CLEANUP_FAILED] = EVENT_FAILED,
        [REPORT_EXITED] = EVENT_RANK_EXITED,
        [REPORT_GONE] = EVENT_RANK_GONE,
        [REPORT_SIGNALLED] = EVENT_SHIM_SIGNALLED,
        [REPORT_ORPHANED] = EVENT_SHIM_ORPHANED,
        [REPORT_LOST] = EVENT_SHIM_LOST};
    struct run *run = host->links->run;
    struct event event = {.kind = kinds[report->kind],
                          .rank = report->rank,
                          .number = report->number,
                          .host = host->report.name,
                          .text = report->text};
    if (report->kind == REPORT_CHECKED_IN) {
        note_check_in(host, report);
        event.number = host->front_end_address != NULL;
        event.text = NULL;
    } else if (report->kind == REPORT_READY) {
        host->links->ranks[report->rank].threads = report->number;
    } else if (report->kind == REPORT_REFUSED) {
        event.number = report->number ? report->number : EXIT_INTERNAL;
    } else if (report->kind == REPORT_CLEANUP_FAILED) {
        /* If the job has failed already, its message will be about that other failure. */
        if (run->progress.ending && !progress_all_succeeded(&run->progress))
            warn_user("on %s, %s", event.host, report->text);
    } else if (report->kind == REPORT_EXITED) {
        if (report->out_of_memory)
            ADD_EVENT(run, EVENT_OUT_OF_MEMORY, .rank = event.rank, .host = event.host);
        event.kind = report->stopped ? EVENT_RANK_STOPPED : EVENT_RANK_EXITED;
        event.amount = (double)report->peak_memory;
    } else if (report->kind == REPORT_SIGNALLED) {
        /* Once the launch is failing, the scheduler may only be clearing the step away. */
        if (*report->text && run->context->allocation->scheduler && !run->progress.ending)
            run_take_schedulers_signal(run, report->number);
    } else if (report->kind == REPORT_GONE) {
        event.text = keeps_last_output(host->links, report) ? report->text : NULL;
        event.amount = report->silence;
    }
    if (event.kind != EVENT_NONE)
        run_add_event(run, event);
}

static bool on_report(struct host_link *host, struct wire *body)
{
    struct host_links *links = host->links;
    struct report report = {0};
    report_transfer(body, &report, links->rank_count);
    if (body->failed)
        return false;
    struct check_in *rank = &links->ranks[report.rank];
    if (rank->host && (rank->host != host || report.kind == REPORT_CHECKED_IN)) {
        run_fail(links->run, EXIT_INTERNAL, "the launcher started rank %d twice, on %s and on %s",
                 report.rank, rank->host->report.name, host->report.name);
        return true;
    }
    if (!rank->host) {
        rank->host = host;
        *ARRAY_ADD(host->ranks, host->rank_count) = report.rank;
    }
    add_report(host, &report);
    return true;
}

static void count_ranks(struct host_links *links)
{
    free(links->ranks);
    links->rank_count = links->run->progress.rank_count;
    links->ranks = xcalloc((size_t)links->rank_count, sizeof(*links->ranks));
}

/* The first shim of a launcher's own line tells how many ranks there are. */
static bool on_probed(struct host_links *links, struct wire *body)
{
    SCOPED(probed_rank) probed = {0};
    probed_rank_transfer(body, &probed);
    if (body->failed || !links->run->context->line)
        return false;
    if (links->rank_count == 0) {
        ADD_EVENT(links->run, EVENT_COUNTED, .number = probed.size);
        count_ranks(links);
    }
    struct error error;
    if (probed_job_add(&links->probed, &probed, &error) < 0)
        run_fail(links->run, error.exit_code, "%s", error.text);
    return true;
}

static bool on_message(void *owner, int type, struct wire *body)
{
    struct host_link *host = owner;
    if (!host->report.name)
        return type == MESSAGE_HOST && on_host_report(host, body);
    if (type == MESSAGE_HARDWARE)
        return on_hardware(host, body);
    if (type == MESSAGE_PROBED)
        return on_probed(host->links, body);
    if (type == MESSAGE_CLAIMS) {
        claims_unpack(&host->others, body);
        return true;
    }
    if (type == MESSAGE_HOST_CLEAN)
        return host->is_clean = true;
    if (type == MESSAGE_REPORT)
        return on_report(host, body);
    return run_offer_message(host->links->run, host, type, body);
}

/* One of the host's ranks that has not gone, or -1. */
static int find_straggler(const struct host_link *host)
{
    for (int i = 0; i < host->rank_count; i++)
        if (!host->links->run->progress.ranks[host->ranks[i]].gone)
            return host->ranks[i];
    return -1;
}

/* Closes the link. If the host still had work to do, this adds an event of the kind `loss`. */
static void hang_up(struct host_link *host, enum event_kind loss)
{
    struct run *run = host->links->run;
    const struct progress *progress = &run->progress;
    const char *name = host->report.name;
    channel_destroy(TAKE(host->channel));
    ADD_EVENT(run, EVENT_RELAY_LEFT, .host = name, .number = host->is_clean ? EVENT_NONE : loss);
    if (progress->seen[EVENT_RELEASED] && !progress->seen[EVENT_STARTED])
        return;
    int rank = find_straggler(host);
    /* Its ranks may have gone, but not all their output. */
    if (rank < 0 && loss == EVENT_HOST_LOST && host->rank_count > 0)
        rank = host->ranks[0];
    if (rank >= 0)
        ADD_EVENT(run, loss, .rank = rank, .host = name);
    for (int i = 0; i < host->rank_count; i++)
        if (!progress->ranks[host->ranks[i]].gone)
            ADD_EVENT(run, EVENT_RANK_GONE, .rank = host->ranks[i], .host = name);
}

static void on_closed(void *owner, int reason)
{
    bool host_answered = reason == 0 || reason == ECONNRESET || reason == EPIPE || reason == EPROTO;
    hang_up(owner, host_answered ? EVENT_RELAY_LOST : EVENT_HOST_LOST);
}

static bool on_keepalive_message(void *owner, int type, struct wire *body)
{
    struct keepalive *keepalive = owner;
    if (type != MESSAGE_KEEPALIVE || keepalive->host)
        return false;
    wire_text(body, &keepalive->host);
    /* The relay's end is not idle until then, and the programs may start sooner. */
    net_acknowledge_now(channel_fd(keepalive->channel));
    return true;
}

static void on_keepalive_closed(void *owner, int reason)
{
    const struct keepalive *keepalive = owner;
    for (int i = 0; reason && keepalive->host && i < keepalive->links->host_count; i++) {
        struct host_link *host = keepalive->links->hosts[i];
        if (host->channel && host->report.name && strcmp(host->report.name, keepalive->host) == 0)
            on_closed(host, reason);
    }
}

void host_links_add_keepalive(struct host_links *links, int fd)
{
    static const struct channel_handlers handlers = {on_keepalive_message, on_keepalive_closed};
    net_keep_alive(fd, links->run->job->host_timeout);
    struct keepalive *keepalive = xcalloc(1, sizeof(*keepalive));
    *keepalive =
        (struct keepalive){links, channel_create(links->run->loop, fd, &handlers, keepalive), NULL};
    *ARRAY_ADD(links->keepalives, links->keepalive_count) = keepalive;
}

static void show_warning(const struct host_links *links, const char *text)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < links->host_count; i++)
        if (strlist_find(&links->hosts[i]->report.warnings, text) >= 0)
            strlist_add(&names, links->hosts[i]->report.name);
    strlist_sort(&names, strverscmp);
    AUTO_FREE char *hosts = hostlist_compress(&names);
    warn_user("on %s, %s", hosts, text);
}

void host_links_show_warnings(const struct host_links *links)
{
    static struct strlist shown;
    for (int i = 0; i < links->host_count; i++) {
        const struct strlist *warnings = &links->hosts[i]->report.warnings;
        for (int j = 0; j < warnings->count; j++) {
            if (strlist_find(&shown, warnings->items[j]) >= 0)
                continue;
            strlist_add(&shown, warnings->items[j]);
            show_warning(links, warnings->items[j]);
        }
    }
}

void host_links_init(struct host_links *links, struct run *run, struct inventory *inventory)
{
    *links = (struct host_links){.run = run, .inventory = inventory};
    count_ranks(links);
}

void host_links_clear(struct host_links *links)
{
    for (int i = 0; i < links->host_count; i++) {
        struct host_link *host = links->hosts[i];
        for (int j = 0; j < host->rank_count; j++)
            free(links->ranks[host->ranks[j]].cpus);
        channel_destroy(host->channel);
        host_report_clear(&host->report);
        hwloc_bitmap_free(host->cpus);
        claims_clear(&host->others);
        free(host->front_end_address);
        free(host->ranks);
        free(host);
    }
    for (int i = 0; i < links->keepalive_count; i++) {
        channel_destroy(links->keepalives[i]->channel);
        free(links->keepalives[i]->host);
        free(links->keepalives[i]);
    }
    free(links->keepalives);
    free(links->hosts);
    free(links->ranks);
    free(links->kinds);
    free(links->master_addr);
    probed_job_clear(&links->probed);
    *links = (struct host_links){0};
}

struct host_link *host_links_add(struct host_links *links, int fd)
{
    static const struct channel_handlers handlers = {on_message, on_closed};
    net_keep_known(fd);
    struct host_link *host = xcalloc(1, sizeof(*host));
    *host = (struct host_link){.links = links,
                               .front_end_address = address_of_socket(fd),
                               .channel = channel_create(links->run->loop, fd, &handlers, host),
                               .kind = -1,
                               .cpus = hwloc_bitmap_alloc(),
                               .machine = -1};
    *ARRAY_ADD(links->hosts, links->host_count) = host;
    ADD_EVENT(links->run, EVENT_RELAY_JOINED, .number = host->front_end_address != NULL);
    return host;
}

void host_links_list_claims(const struct host_links *links, struct claims *claims)
{
    for (int i = 0; i < links->host_count; i++) {
        const struct host_link *host = links->hosts[i];
        FOR_EACH (reported, host->others.items, host->others.count) {
            struct claim *claim = claims_add_copy(claims, reported);
            if (host->machine >= 0)
                replace_text(&claim->host, links->inventory->machines[host->machine].host.name);
        }
    }
}

void host_links_send_claims(const struct host_links *links, const struct layout *layout,
                            const struct claims *claims)
{
    for (int i = 0; i < links->host_count; i++) {
        const struct host_link *host = links->hosts[i];
        if (!host->front_end_address || host->rank_count == 0)
            continue;
        SCOPED(buffer) body = {0};
        claims_pack(&(struct claims){&claims->items[layout->ranks[host->ranks[0]].node], 1}, &body);
        channel_send(host->channel, MESSAGE_CLAIMS, &body);
    }
}

void host_links_tell_all(struct host_links *links, enum message_type type, int value)
{
    for (int i = 0; i < links->host_count; i++)
        channel_send_int(links->hosts[i]->channel, type, value);
}

void host_links_drop(struct host_links *links, bool only_stragglers)
{
    for (int i = 0; i < links->host_count; i++) {
        struct host_link *host = links->hosts[i];
        if (!host->channel || (only_stragglers && find_straggler(host) < 0))
            continue;
        if (only_stragglers)
            warn_user("gave up waiting for the ranks on %s to end", host->report.name);
        hang_up(host, EVENT_HOST_ABANDONED);
    }
}
