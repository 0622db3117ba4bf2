#include "run/relays.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "run/inspect/inspector.h"
#include "util/hostlist.h"
#include "util/net.h"
#include "util/text.h"

enum { LAST_OUTPUTS_KEPT = 2048 };

struct pulse {
    struct relays *relays;
    struct channel *channel;
    char *host;
};

/* Each kind of hardware is asked of the first host that has it. */
static void note_hardware(struct relay_link *host)
{
    struct relays *relays = host->relays;
    uint64_t hash = host->report.hardware_hash;
    for (host->kind = 0; host->kind < relays->kind_count; host->kind++)
        if (relays->kinds[host->kind].hash == hash)
            return;
    ARRAY_ADD(relays->kinds, relays->kind_count)->hash = hash;
    RUN_RECORD(relays->run, EVENT_HARDWARE_ASKED, .host = host->report.name);
    channel_send(host->channel, MESSAGE_SEND_HARDWARE, NULL);
}

static bool on_host_report(struct relay_link *host, struct wire *body)
{
    host_report_transfer(body, &host->report);
    if (host->report.problem) {
        struct error error;
        fail(&error, EXIT_INTERNAL, "on %s, %s", host->report.name, host->report.problem);
        run_fail(host->relays->run, &error);
    } else if (host->report.hardware_hash) {
        note_hardware(host);
    }
    return true;
}

static bool on_hardware(struct relay_link *host, struct wire *body)
{
    struct relays *relays = host->relays;
    if (host->kind < 0 || relays->kinds[host->kind].hardware)
        return false;
    struct hardware *hardware = hardware_unpack(body);
    if (!hardware)
        return false;
    relays->kinds[host->kind].hardware = inventory_add_kind(relays->inventory, hardware);
    RUN_RECORD(relays->run, EVENT_HARDWARE_RECEIVED, .host = host->report.name);
    return true;
}

static void note_check_in(struct relay_link *host, const struct report *report)
{
    struct check_in *rank = &host->relays->ranks[report->rank];
    rank->cpus = xstrdup(report->text);
    rank->node = report->node;
    rank->port = report->port;
    if (report->rank == 0)
        host->relays->master_port = report->master_port;
    AUTO_BITMAP cpus = bitmap_parse(report->text);
    if (cpus)
        hwloc_bitmap_or(host->cpus, host->cpus, cpus);
}

/* Which rank is to blame may come out only later; it is among the first to go. */
static bool keeps_last_output(struct relays *relays, const struct report *report)
{
    int *kept = &relays->last_outputs[relays->run->progress.ranks[report->rank].stopped];
    return *report->text && ((*kept)++ < LAST_OUTPUTS_KEPT ||
                             mpi_read_abort(report->text, &(struct abort_notice){0}));
}

static void record_report(struct relay_link *host, const struct report *report)
{
    static const enum event_kind kinds[REPORT_KIND_COUNT] = {
        [REPORT_CHECKED_IN] = EVENT_CHECKED_IN,  [REPORT_READY] = EVENT_READY,
        [REPORT_REFUSED] = EVENT_FAILED,         [REPORT_EXITED] = EVENT_RANK_EXITED,
        [REPORT_GONE] = EVENT_RANK_GONE,         [REPORT_SIGNALLED] = EVENT_SHIM_SIGNALLED,
        [REPORT_ORPHANED] = EVENT_SHIM_ORPHANED, [REPORT_LOST] = EVENT_SHIM_LOST};
    struct run *run = host->relays->run;
    struct event event = {.kind = kinds[report->kind],
                          .rank = report->rank,
                          .number = report->number,
                          .host = host->report.name,
                          .text = report->text};
    if (report->kind == REPORT_CHECKED_IN) {
        note_check_in(host, report);
        event.number = host->front_end_address != NULL;
        event.text = NULL;
    } else if (report->kind == REPORT_REFUSED) {
        event.number = report->number ? report->number : EXIT_INTERNAL;
        /* The job has failed already, and its message will be of that. */
        if (text_starts_with(report->text, "host_cleanup") &&
            !progress_all_succeeded(&run->progress))
            warn_user("on %s, %s", event.host, report->text);
    } else if (report->kind == REPORT_EXITED) {
        if (report->out_of_memory)
            RUN_RECORD(run, EVENT_OUT_OF_MEMORY, .rank = event.rank, .host = event.host);
        event.kind = report->stopped ? EVENT_RANK_STOPPED : EVENT_RANK_EXITED;
        event.amount = (double)report->peak_memory;
    } else if (report->kind == REPORT_SIGNALLED) {
        /* Once the launch is failing, the scheduler may only be clearing the step away. */
        if (*report->text && run->setup->allocation->scheduler && !run->progress.ending)
            run_take_schedulers_signal(run, report->number);
    } else if (report->kind == REPORT_GONE) {
        event.text = keeps_last_output(host->relays, report) ? report->text : NULL;
        event.amount = report->silence;
    }
    if (event.kind != EVENT_NONE)
        run_record(run, event);
}

static bool on_report(struct relay_link *host, struct wire *body)
{
    struct relays *relays = host->relays;
    struct report report = {0};
    report_transfer(body, &report, relays->rank_count);
    if (body->failed)
        return false;
    struct check_in *rank = &relays->ranks[report.rank];
    if (rank->host && (rank->host != host || report.kind == REPORT_CHECKED_IN)) {
        struct error error;
        fail(&error, EXIT_INTERNAL, "the launcher started rank %d twice, on %s and on %s",
             report.rank, rank->host->report.name, host->report.name);
        run_fail(relays->run, &error);
        return true;
    }
    if (!rank->host) {
        rank->host = host;
        *ARRAY_ADD(host->ranks, host->rank_count) = report.rank;
    }
    record_report(host, &report);
    return true;
}

static bool on_message(void *owner, int type, struct wire *body)
{
    struct relay_link *host = owner;
    if (!host->report.name)
        return type == MESSAGE_HOST && on_host_report(host, body);
    if (type == MESSAGE_HARDWARE)
        return on_hardware(host, body);
    if (type == MESSAGE_SAMPLES)
        return inspector_receive(host->relays->run->inspector, host, body);
    if (type == MESSAGE_HOST_CLEAN)
        return host->is_clean = true;
    return type == MESSAGE_REPORT && on_report(host, body);
}

/* One of the host's ranks that has not gone, or -1. */
static int find_straggler(const struct relay_link *host)
{
    for (int i = 0; i < host->rank_count; i++)
        if (!host->relays->run->progress.ranks[host->ranks[i]].gone)
            return host->ranks[i];
    return -1;
}

/* No more will be heard of the host. If that is too soon, it is an event of the kind `loss`. */
static void hang_up(struct relay_link *host, enum event_kind loss)
{
    struct run *run = host->relays->run;
    const struct progress *progress = &run->progress;
    const char *name = host->report.name;
    channel_destroy(TAKE(host->channel));
    RUN_RECORD(run, EVENT_RELAY_LEFT, .host = name, .number = host->is_clean ? EVENT_NONE : loss);
    if (progress->seen[EVENT_RELEASED] && !progress->seen[EVENT_STARTED])
        return;
    int rank = find_straggler(host);
    /* Its ranks may have gone, but not all their output. */
    if (rank < 0 && loss == EVENT_HOST_LOST && host->rank_count > 0)
        rank = host->ranks[0];
    if (rank >= 0)
        RUN_RECORD(run, loss, .rank = rank, .host = name);
    for (int i = 0; i < host->rank_count; i++)
        if (!progress->ranks[host->ranks[i]].gone)
            RUN_RECORD(run, EVENT_RANK_GONE, .rank = host->ranks[i], .host = name);
}

static void on_closed(void *owner, int reason)
{
    bool host_answered = reason == 0 || reason == ECONNRESET || reason == EPIPE || reason == EPROTO;
    hang_up(owner, host_answered ? EVENT_RELAY_LOST : EVENT_HOST_LOST);
}

static bool on_pulse_message(void *owner, int type, struct wire *body)
{
    struct pulse *pulse = owner;
    if (type != MESSAGE_PULSE || pulse->host)
        return false;
    wire_text(body, &pulse->host);
    /* The relay's end is not idle until then, and the programs may start sooner. */
    net_acknowledge_now(channel_fd(pulse->channel));
    return true;
}

static void on_pulse_closed(void *owner, int reason)
{
    const struct pulse *pulse = owner;
    for (int i = 0; reason && pulse->host && i < pulse->relays->host_count; i++) {
        struct relay_link *host = pulse->relays->hosts[i];
        if (host->channel && host->report.name && strcmp(host->report.name, pulse->host) == 0)
            on_closed(host, reason);
    }
}

void relays_add_pulse(struct relays *relays, int fd)
{
    static const struct channel_handlers handlers = {on_pulse_message, on_pulse_closed};
    net_keep_alive(fd, relays->run->job->host_timeout);
    struct pulse *pulse = xcalloc(1, sizeof(*pulse));
    *pulse = (struct pulse){relays, channel_create(relays->run->loop, fd, &handlers, pulse), NULL};
    *ARRAY_ADD(relays->pulses, relays->pulse_count) = pulse;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void show_warning(const struct relays *relays, const char *text)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < relays->host_count; i++)
        if (strlist_find(&relays->hosts[i]->report.warnings, text) >= 0)
            strlist_add(&names, relays->hosts[i]->report.name);
    if (names.count > 1)
        qsort(names.items, (size_t)names.count, sizeof(*names.items), compare_names);
    AUTO_FREE char *hosts = hostlist_compress(&names);
    warn_user("on %s, %s", hosts, text);
}

void relays_show_warnings(const struct relays *relays)
{
    static struct strlist shown;
    for (int i = 0; i < relays->host_count; i++) {
        const struct strlist *warnings = &relays->hosts[i]->report.warnings;
        for (int j = 0; j < warnings->count; j++) {
            if (strlist_find(&shown, warnings->items[j]) >= 0)
                continue;
            strlist_add(&shown, warnings->items[j]);
            show_warning(relays, warnings->items[j]);
        }
    }
}

void relays_init(struct relays *relays, struct run *run, struct inventory *inventory)
{
    int count = run->progress.rank_count;
    *relays = (struct relays){.run = run,
                              .inventory = inventory,
                              .ranks = xcalloc((size_t)count, sizeof(*relays->ranks)),
                              .rank_count = count};
}

void relays_clear(struct relays *relays)
{
    for (int i = 0; i < relays->host_count; i++) {
        struct relay_link *host = relays->hosts[i];
        for (int j = 0; j < host->rank_count; j++)
            free(relays->ranks[host->ranks[j]].cpus);
        channel_destroy(host->channel);
        host_report_clear(&host->report);
        hwloc_bitmap_free(host->cpus);
        free(host->front_end_address);
        free(host->ranks);
        free(host);
    }
    for (int i = 0; i < relays->pulse_count; i++) {
        channel_destroy(relays->pulses[i]->channel);
        free(relays->pulses[i]->host);
        free(relays->pulses[i]);
    }
    free(relays->pulses);
    free(relays->hosts);
    free(relays->ranks);
    free(relays->kinds);
    *relays = (struct relays){0};
}

struct relay_link *relays_add(struct relays *relays, int fd)
{
    static const struct channel_handlers handlers = {on_message, on_closed};
    net_keep_known(fd);
    struct relay_link *host = xcalloc(1, sizeof(*host));
    *host = (struct relay_link){.relays = relays,
                                .front_end_address = address_of_socket(fd),
                                .channel = channel_create(relays->run->loop, fd, &handlers, host),
                                .kind = -1,
                                .cpus = hwloc_bitmap_alloc(),
                                .machine = -1};
    *ARRAY_ADD(relays->hosts, relays->host_count) = host;
    RUN_RECORD(relays->run, EVENT_RELAY_JOINED, .number = host->front_end_address != NULL);
    return host;
}

void relays_tell_all(struct relays *relays, enum message_type type, int value)
{
    for (int i = 0; i < relays->host_count; i++)
        channel_send_int(relays->hosts[i]->channel, type, value);
}

void relays_drop(struct relays *relays, bool only_stragglers)
{
    for (int i = 0; i < relays->host_count; i++) {
        struct relay_link *host = relays->hosts[i];
        if (!host->channel || (only_stragglers && find_straggler(host) < 0))
            continue;
        if (only_stragglers)
            warn_user("gave up waiting for the ranks on %s to end", host->report.name);
        hang_up(host, EVENT_HOST_ABANDONED);
    }
}
