#include "protocol/samples.h"

#include <limits.h>

void sample_request_transfer(struct wire *wire, struct sample_request *request)
{
    wire_int(wire, &request->id, 0, INT_MAX);
    WIRE_ENUM(wire, &request->depth, SAMPLE_FIGURES, SAMPLE_STACKS);
    wire_double(wire, &request->time_limit);
}

void samples_header_transfer(struct wire *wire, struct samples_header *header)
{
    wire_int(wire, &header->id, 0, INT_MAX);
    wire_u64(wire, &header->files);
}

void sample_transfer(struct wire *wire, struct sample *sample, int rank_count)
{
    wire_int(wire, &sample->rank, 0, rank_count - 1);
    wire_int(wire, &sample->pid, 0, INT_MAX);
    WIRE_ENUM(wire, &sample->state, STATE_UNKNOWN, STATE_EXITED);
    wire_int(wire, &sample->cpu, 0, INT_MAX);
    wire_u64(wire, &sample->memory);
    wire_double(wire, &sample->silence);
    wire_borrowed_text(wire, &sample->frames);
    wire_int(wire, &sample->restless_frames, 0, INT_MAX);
    wire_borrowed_text(wire, &sample->obstacle);
    sample->frames = sample->frames ? sample->frames : "";
    sample->obstacle = sample->obstacle ? sample->obstacle : "";
}
