#include "protocol/messages.h"

#include <limits.h>
#include <stdlib.h>

void report_transfer(struct wire *wire, struct report *report, int rank_count)
{
    WIRE_ENUM(wire, &report->kind, 0, REPORT_KIND_COUNT - 1);
    wire_int(wire, &report->rank, 0, rank_count - 1);
    wire_int(wire, &report->number, 0, INT_MAX);
    wire_borrowed_text(wire, &report->text);
    report->text = report->text ? report->text : "";

    wire_int(wire, &report->port, 0, UINT16_MAX);
    wire_int(wire, &report->master_port, 0, UINT16_MAX);
    wire_borrowed_text(wire, &report->master_addr);
    wire_bool(wire, &report->stopped);
    wire_bool(wire, &report->out_of_memory);
    wire_u64(wire, &report->peak_memory);
    wire_double(wire, &report->silence);
}

void report_send(struct channel *channel, struct report report)
{
    SCOPED(buffer) out = {0};
    report_transfer(WIRE_TO(&out), &report, RANK_LIMIT);
    channel_send(channel, MESSAGE_REPORT, &out);
}

void host_report_transfer(struct wire *wire, struct host_report *host)
{
    wire_text(wire, &host->name);
    wire_optional_text(wire, &host->address);
    wire_strlist(wire, &host->interfaces.names);
    wire_strlist(wire, &host->interfaces.addresses);
    wire->failed |= host->interfaces.names.count != host->interfaces.addresses.count;
    wire_bool(wire, &host->name_is_unusable);
    wire_u64(wire, &host->hardware_hash);
    wire_optional_text(wire, &host->allowed_gpus);
    wire_optional_text(wire, &host->problem);
    wire_strlist(wire, &host->warnings);
}

void host_report_clear(struct host_report *host)
{
    free(host->name);
    free(host->address);
    interfaces_clear(&host->interfaces);
    free(host->allowed_gpus);
    free(host->problem);
    strlist_clear(&host->warnings);
    *host = (struct host_report){0};
}

void host_settings_transfer(struct wire *wire, struct host_settings *settings)
{
    wire_int(wire, &settings->node_rank, 0, RANK_LIMIT);
    wire_borrowed_text(wire, &settings->interface);
    wire->failed |= !settings->interface;
    wire_bool(wire, &settings->shared_address);
    wire_bool(wire, &settings->name_is_unusable);
    wire_bool(wire, &settings->crowded);
}

void seat_transfer(struct wire *wire, int *rank, struct seat *seat)
{
    wire_int(wire, rank, 0, RANK_LIMIT);
    char **texts[] = {&seat->pus,  &seat->cpus,         &seat->cores, &seat->numa,
                      &seat->gpus, &seat->visible_gpus, &seat->nic};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        wire_borrowed_text(wire, (const char **)texts[i]);
    wire_int(wire, &seat->core_share, 1, INT_MAX);
    wire_bool(wire, &seat->probed);
    wire_int(wire, &seat->threads, 0, INT_MAX);
    WIRE_ENUM(wire, &seat->gpu_vendor, GPU_NONE, GPU_INTEL);
}

void typing_transfer(struct wire *wire, struct typing *typing)
{
    wire_int(wire, &typing->rank, 0, RANK_LIMIT);
    wire_int(wire, &typing->rows, 0, USHRT_MAX);
    wire_int(wire, &typing->columns, 0, USHRT_MAX);
    wire_rest(wire, &typing->keys, &typing->key_count);
}

void endpoints_transfer(struct wire *wire, struct endpoints *endpoints)
{
    WIRE_ARRAY(wire, endpoints->items, endpoints->count, RANK_LIMIT);
    for (int i = 0; i < endpoints->count; i++) {
        wire_borrowed_text(wire, &endpoints->items[i].address);
        wire->failed |= !endpoints->items[i].address;
        wire_int(wire, &endpoints->items[i].port, 0, UINT16_MAX);
    }
}

void endpoints_clear(struct endpoints *endpoints)
{
    free(TAKE(endpoints->items));
}

void frame_pack_header(const struct frame *frame, struct buffer *out)
{
    wire_put_int(out, frame->rank);
    wire_put_int(out, (int)frame->stream);
    wire_put_int(out, (int)frame->length);
    wire_put_int(out, frame->missed_launcher);
}

bool frame_unpack(struct frame *frame, struct wire *in, int rank_count)
{
    if (in->length < FRAME_HEADER_SIZE)
        return false;
    struct wire rest = *in;
    frame->rank = wire_get_int(&rest, 0, rank_count - 1);
    frame->stream = wire_get_int(&rest, STREAM_OUT, STREAM_END);
    frame->length = (size_t)wire_get_int(&rest, 0, FRAME_LIMIT);
    frame->missed_launcher = wire_get_int(&rest, 0, 1);
    frame->data = rest.data;
    in->failed = rest.failed;
    if (rest.failed || frame->length > rest.length)
        return false;
    *in = (struct wire){.data = rest.data + frame->length, .length = rest.length - frame->length};
    return true;
}
