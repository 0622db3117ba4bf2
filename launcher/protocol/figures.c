#include "protocol/figures.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "hardware/bitmap.h"

static const double SHORTEST_SLOT = 0.25;
enum { MOST_DOUBLINGS = 40 };

/* No figure is negative, and none comes near this. */
static const double LARGEST_FIGURE = 1e18;

static void transfer_amount(struct wire *wire, double *amount)
{
    wire_double(wire, amount);
    *amount = *amount > 0 ? fmin(*amount, LARGEST_FIGURE) : 0;
}

/* A large job has millions of figures, so each travels as the four bytes of a float. Those of a
 * float that is not negative rise with its value, which gives the range. */
void reading_transfer(struct wire *wire, struct reading *reading)
{
    const union float_bits {
        float number;
        int bits;
    } largest = {(float)LARGEST_FIGURE};
    for (int i = 0; i < FIGURE_COUNT; i++) {
        union float_bits figure = {
            reading->figures[i] > 0 ? fminf(reading->figures[i], largest.number) : 0};
        wire_int(wire, &figure.bits, 0, largest.bits);
        reading->figures[i] = figure.number;
    }
    wire_int(wire, &reading->traits, 0, INT_MAX);
}

double timeline_slot_seconds(const struct timeline *timeline)
{
    return ldexp(SHORTEST_SLOT, timeline->doublings);
}

static void double_slots(struct timeline *timeline)
{
    struct timeline longer = {timeline->doublings + 1, .count = (timeline->count + 1) / 2};
    for (int i = 0; i < timeline->count; i++) {
        struct timeline_slot *slot = &longer.slots[i / 2];
        slot->cpu_seconds += timeline->slots[i].cpu_seconds;
        slot->peer_wait += timeline->slots[i].peer_wait;
        slot->memory = fmax(slot->memory, timeline->slots[i].memory);
    }
    *timeline = longer;
}

void timeline_note(struct timeline *timeline, double from, double to, struct timeline_slot used)
{
    while (to > TIMELINE_SLOTS * timeline_slot_seconds(timeline))
        double_slots(timeline);
    double length = timeline_slot_seconds(timeline);
    for (int i = (int)(from / length); from < to && i * length < to; i++) {
        double part = (fmin(to, (i + 1) * length) - fmax(from, i * length)) / (to - from);
        struct timeline_slot *slot = &timeline->slots[i];
        slot->cpu_seconds += part * used.cpu_seconds;
        slot->peer_wait += part * used.peer_wait;
        slot->memory = fmax(slot->memory, used.memory);
        timeline->count = MAX(timeline->count, i + 1);
    }
}

void timeline_add(struct timeline *sum, struct timeline part)
{
    while (sum->doublings != part.doublings)
        double_slots(sum->doublings < part.doublings ? sum : &part);
    sum->count = MAX(sum->count, part.count);
    for (int i = 0; i < part.count; i++) {
        sum->slots[i].cpu_seconds += part.slots[i].cpu_seconds;
        sum->slots[i].peer_wait += part.slots[i].peer_wait;
        sum->slots[i].memory += part.slots[i].memory;
    }
}

double timeline_peak_memory(const struct timeline *timeline)
{
    double peak = 0;
    FOR_EACH (slot, timeline->slots, timeline->count)
        peak = fmax(peak, slot->memory);
    return peak;
}

/* A program that loads its data and then works on it grows in one or two of the steps. One that
 * leaks grows in each. The last slot is left out, since the program may be freeing its memory.
 * A start, such as Python's imports, grows steadily too, so a short run is not judged. */
double timeline_memory_growth(const struct timeline *timeline)
{
    enum { STEPS = 4, LEAST_SECONDS = 60, LEAST_GROWTH = 24 << 20 };
    int first = timeline->count / 4, last = timeline->count - 2;
    if (timeline->count * timeline_slot_seconds(timeline) < LEAST_SECONDS)
        return 0;
    const struct timeline_slot *slots = timeline->slots;
    double growth = slots[last].memory - slots[first].memory;
    if (growth < LEAST_GROWTH || growth < 0.1 * slots[last].memory)
        return 0;
    for (int step = 0; step < STEPS; step++) {
        int from = first + step * (last - first) / STEPS;
        int to = first + (step + 1) * (last - first) / STEPS;
        if (slots[to].memory - slots[from].memory < growth / STEPS / 3)
            return 0;
    }
    return growth / ((last - first) * timeline_slot_seconds(timeline));
}

void host_figures_transfer(struct wire *wire, struct host_figures *host)
{
    struct timeline *timeline = &host->timeline;
    wire_int(wire, &timeline->doublings, 0, MOST_DOUBLINGS);
    wire_int(wire, &timeline->count, 0, TIMELINE_SLOTS);
    FOR_EACH (slot, timeline->slots, timeline->count) {
        transfer_amount(wire, &slot->cpu_seconds);
        transfer_amount(wire, &slot->peer_wait);
        transfer_amount(wire, &slot->memory);
    }
    wire_u64(wire, &host->loose_memory);
    wire_u64(wire, &host->installed_memory);
    wire_u64(wire, &host->cgroup_memory);
    wire_int(wire, &host->threads_per_core, 1, BITMAP_LIMIT);
    WIRE_ARRAY(wire, host->busy_percents, host->cpu_count, BITMAP_LIMIT);
    for (int cpu = 0; cpu < host->cpu_count; cpu++)
        wire_int(wire, &host->busy_percents[cpu], 0, 100);
}

void host_figures_clear(struct host_figures *host)
{
    free(host->busy_percents);
    *host = (struct host_figures){0};
}
