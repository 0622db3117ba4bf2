#include "inspect/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/format.h"
#include "inspect/groups.h"

enum {
    LIST_WIDTH = 32,
    DIGEST_GROUPS = 8,
    DIGEST_FRAMES = 5,
    DIGEST_FRAME_WIDTH = 64,
    DIGEST_OBSTACLES = 3,
};

/* Ranks are alike if their steady frames and their conditions are. */
struct place {
    const char *steady_frames;
    enum rank_state condition;
};

struct merger {
    const struct snapshot *snapshot;
    struct place *places;
    struct groups groups;
};

static int by_place(int a, int b, const void *context)
{
    const struct place *first = (const struct place *)context + a;
    const struct place *second = (const struct place *)context + b;
    if (first->condition != second->condition)
        return (int)first->condition - (int)second->condition;
    return first->steady_frames == second->steady_frames
               ? 0
               : strcmp(first->steady_frames, second->steady_frames);
}

static struct merger merge(const struct snapshot *snapshot)
{
    struct place *places = xcalloc((size_t)snapshot->rank_count, sizeof(*places));
    for (int rank = 0; rank < snapshot->rank_count; rank++) {
        const struct sample *sample = &snapshot->ranks[rank];
        const char *frames = sample->frames;
        for (int i = 0; i < sample->restless_frames && strchr(frames, '\n'); i++)
            frames = strchr(frames, '\n') + 1;
        /* A rank that polls is asleep or not by chance. */
        bool by_chance = *frames && sample->state == STATE_SLEEPING;
        places[rank] = (struct place){frames, by_chance ? STATE_RUNNING : sample->state};
    }
    return (struct merger){snapshot, places, groups_find(snapshot->rank_count, by_place, places)};
}

static void merger_clear(struct merger *merger)
{
    free(merger->places);
    groups_clear(&merger->groups);
}

static const struct place *place_of(const struct merger *merger, const struct group *group)
{
    return &merger->places[group->ranks[0]];
}

/* What is to be said of a group beside its frames, or NULL. */
static const char *condition_of(const struct place *place)
{
    static const char *const phrases[] = {[STATE_UNKNOWN] = "on a host that does not answer",
                                          [STATE_STARTING] = "not started yet",
                                          [STATE_RUNNING] = "running",
                                          [STATE_SLEEPING] = "sleeping",
                                          [STATE_IN_KERNEL] = "waiting in the kernel",
                                          [STATE_STOPPED] = "stopped by a signal",
                                          [STATE_TRACED] = "held by a debugger",
                                          [STATE_EXITED] = "no longer running"};
    bool ordinary = place->condition == STATE_RUNNING && *place->steady_frames;
    return ordinary ? NULL : phrases[place->condition];
}

/* How many of the outermost frames the two have in common. */
static int count_shared(const struct strlist *a, const struct strlist *b)
{
    int shared = 0;
    while (shared < a->count && shared < b->count &&
           strcmp(a->items[a->count - 1 - shared], b->items[b->count - 1 - shared]) == 0)
        shared++;
    return shared;
}

/* The frames that all of the group have. */
static struct strlist list_frames(const struct group *group, const struct snapshot *snapshot)
{
    struct strlist frames = strlist_of_pieces(snapshot->ranks[group->ranks[0]].frames, "\n");
    for (int i = 1; i < group->count; i++) {
        const char *text = snapshot->ranks[group->ranks[i]].frames;
        if (text == snapshot->ranks[group->ranks[i - 1]].frames)
            continue;
        SCOPED(strlist) others = strlist_of_pieces(text, "\n");
        for (int shared = count_shared(&frames, &others); frames.count > shared;)
            strlist_remove(&frames, 0);
    }
    return frames;
}

static void list_obstacles(struct strlist *obstacles, const struct group *group,
                           const struct snapshot *snapshot)
{
    for (int i = 0; i < group->count && obstacles->count < DIGEST_OBSTACLES; i++) {
        const char *obstacle = snapshot->ranks[group->ranks[i]].obstacle;
        if (*obstacle)
            strlist_add_once(obstacles, obstacle);
    }
}

void stacks_write_text(struct buffer *out, const struct snapshot *snapshot)
{
    SCOPED(merger) merger = merge(snapshot);
    FOR_EACH (group, merger.groups.items, merger.groups.count) {
        AUTO_FREE char *name = group_name(*group, snapshot->hosts, LIST_WIDTH);
        const char *condition = condition_of(place_of(&merger, group));
        buffer_printf(out, "%s%s:%s%s\n", group > merger.groups.items ? "\n" : "", name,
                      condition ? " " : "", condition ? condition : "");
        SCOPED(strlist) frames = list_frames(group, snapshot);
        for (int i = 0; i < frames.count; i++)
            buffer_printf(out, "    %s\n", frames.items[i]);
        SCOPED(strlist) obstacles = {0};
        list_obstacles(&obstacles, group, snapshot);
        for (int i = 0; i < obstacles.count; i++)
            buffer_printf(out, "  %s\n", obstacles.items[i]);
    }
}

static json_t *json_texts(const struct strlist *texts)
{
    json_t *array = json_array();
    for (int i = 0; i < texts->count; i++)
        json_array_append_new(array, format_json_text(texts->items[i]));
    return array;
}

void stacks_write_json(struct buffer *out, const struct snapshot *snapshot)
{
    SCOPED(merger) merger = merge(snapshot);
    buffer_add_text(out, "[");
    FOR_EACH (group, merger.groups.items, merger.groups.count) {
        AUTO_FREE char *ranks = group_ranks(*group, SIZE_MAX);
        AUTO_FREE char *hosts = group_hosts(*group, snapshot->hosts, SIZE_MAX);
        SCOPED(strlist) frames = list_frames(group, snapshot);
        SCOPED(strlist) obstacles = {0};
        list_obstacles(&obstacles, group, snapshot);
        buffer_add_text(out, group > merger.groups.items ? ",\n  " : "\n  ");
        format_json(out,
                    json_pack("{ss so ss so so}", "ranks", ranks, "hosts", format_json_text(hosts),
                              "state", rank_state_name(snapshot->ranks[group->ranks[0]].state),
                              "frames", json_texts(&frames), "notes", json_texts(&obstacles)),
                    0);
    }
    buffer_add_text(out, "\n]");
}

/* A rank that cannot move explains a hang, however many there are. */
static const struct group *find_disabled(const struct merger *merger)
{
    FOR_EACH (group, merger->groups.items, merger->groups.count) {
        enum rank_state state = place_of(merger, group)->condition;
        if (state == STATE_UNKNOWN || (state >= STATE_IN_KERNEL && state <= STATE_TRACED))
            return group;
    }
    return NULL;
}

/* Stacks that differ in what could be read of them prove nothing. */
static bool are_comparable(const struct merger *merger, const struct group *a,
                           const struct group *b)
{
    const struct sample *ranks = merger->snapshot->ranks;
    return *place_of(merger, a)->steady_frames && *place_of(merger, b)->steady_frames &&
           strcmp(ranks[a->ranks[0]].obstacle, ranks[b->ranks[0]].obstacle) == 0;
}

static void write_finding(struct buffer *out, const struct merger *merger)
{
    const struct group *smallest = merger->groups.items;
    const struct group *largest = smallest + merger->groups.count - 1;
    const struct group *disabled = find_disabled(merger);
    const struct group *odd = disabled ? disabled : smallest;
    AUTO_FREE char *name = group_name(*odd, merger->snapshot->hosts, LIST_WIDTH);
    const char *verb = odd->count > 1 ? "are" : "is";
    bool has_majority = largest->count * 2 > merger->snapshot->rank_count;
    if (disabled || place_of(merger, odd)->condition == STATE_EXITED)
        buffer_printf(out, "%s %s %s", name, verb, condition_of(place_of(merger, odd)));
    else if (!*place_of(merger, largest)->steady_frames && !*place_of(merger, odd)->steady_frames)
        buffer_add_text(out, "dlaunch could not read the stack of any rank");
    else if (merger->snapshot->rank_count == 1)
        buffer_printf(out, "%s is at this place in the program:", name);
    else if (smallest == largest)
        buffer_add_text(out, "all ranks are at the same place in the program");
    else if (place_of(merger, largest)->condition != STATE_EXITED &&
             !are_comparable(merger, odd, largest))
        buffer_add_text(
            out, "dlaunch could not read all stacks in full, so it cannot tell which rank differs");
    else if (has_majority || smallest[1].count > smallest->count)
        buffer_printf(out, "%s %s at a different place in the program than the other ranks", name,
                      verb);
    else
        buffer_printf(
            out,
            "the ranks are at %d different places in the program, and no single rank stands out",
            merger->groups.count);
}

/* The innermost frames, and those where the group parts from `other`. */
static void write_path(struct buffer *out, const struct place *place, const struct place *other)
{
    SCOPED(strlist) frames = strlist_of_pieces(place->steady_frames, "\n");
    SCOPED(strlist) others = strlist_of_pieces(other == place ? "" : other->steady_frames, "\n");
    int parting = frames.count - count_shared(&frames, &others);
    int count = parting < frames.count ? parting + 1 : frames.count;
    count += count == 1 && frames.count > 1;
    const char *condition = condition_of(place);
    if (condition)
        buffer_printf(out, "%s%s", condition, count > 0 ? ", in " : "");
    for (int i = 0; i < count; i++) {
        buffer_printf(out, "%s%.*s", i > 0 ? " < " : "", DIGEST_FRAME_WIDTH, frames.items[i]);
        if (count > DIGEST_FRAMES && i == DIGEST_FRAMES - 3) {
            buffer_add_text(out, " < ...");
            i = count - 3;
        }
    }
}

char *stacks_digest(const struct snapshot *snapshot)
{
    struct buffer out = {0};
    SCOPED(merger) merger = merge(snapshot);
    write_finding(&out, &merger);
    const struct group *groups = merger.groups.items;
    int count = merger.groups.count;
    int shown = count < DIGEST_GROUPS ? count : DIGEST_GROUPS;
    SCOPED(strlist) cells = {0};
    SCOPED(strlist) obstacles = {0};
    for (int i = 0; i < shown; i++) {
        /* The last one shown is the largest, which the rest are compared with. */
        const struct group *group = &groups[i == shown - 1 ? count - 1 : i];
        const struct group *other = i == shown - 1 ? groups : &groups[count - 1];
        AUTO_FREE char *name = group_name(*group, NULL, LIST_WIDTH);
        struct buffer path = {0};
        write_path(&path, place_of(&merger, group), place_of(&merger, other));
        strlist_addf(&cells, "  %s:", name);
        strlist_add_owned(&cells, buffer_take(&path));
        list_obstacles(&obstacles, group, snapshot);
    }
    int width = 0;
    for (int i = 0; i < cells.count; i += 2)
        width = (int)strlen(cells.items[i]) > width ? (int)strlen(cells.items[i]) : width;
    for (int i = 0; i < cells.count; i += 2)
        buffer_printf(&out, "\n%-*s %s", width, cells.items[i], cells.items[i + 1]);
    if (count > shown)
        buffer_printf(&out, "\n  the other ranks are at %d more place%s", count - shown,
                      plural(count - shown));
    for (int i = 0; i < obstacles.count; i++)
        buffer_printf(&out, "\n  %.160s", obstacles.items[i]);
    return buffer_take(&out);
}
