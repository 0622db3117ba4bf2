#include "protocol/rlimits.h"

#include <inttypes.h>
#include <sys/resource.h>

static const struct {
    int resource;
    const char *key;
    bool is_size;
} kinds[LIMIT_COUNT] = {
    [LIMIT_STACK] = {RLIMIT_STACK, "stack", true},
    [LIMIT_OPEN_FILES] = {RLIMIT_NOFILE, "open_files", false},
    [LIMIT_LOCKED_MEMORY] = {RLIMIT_MEMLOCK, "locked_memory", true},
    [LIMIT_CORE] = {RLIMIT_CORE, "core", true},
};

/* The ranks of a launcher's own line keep the limits that the launcher gives them. */
static const uint64_t AS_LAUNCHED = LIMIT_UNLIMITED - 1;

static uint64_t callers[LIMIT_COUNT];

static struct rlimit current(int kind)
{
    struct rlimit limit = {0};
    getrlimit(kinds[kind].resource, &limit);
    return limit;
}

/* Before main(), since dlaunch raises its own limit on open files. */
__attribute__((constructor)) void rlimits_note_callers(void)
{
    for (int kind = 0; kind < LIMIT_COUNT; kind++) {
        rlim_t soft = current(kind).rlim_cur;
        callers[kind] = soft == RLIM_INFINITY ? LIMIT_UNLIMITED : soft;
    }
}

void rlimits_choose(uint64_t limits[LIMIT_COUNT], const struct job *job)
{
    for (int kind = 0; kind < LIMIT_COUNT; kind++)
        limits[kind] = job->limits[kind].stated ? job->limits[kind].value
                       : job_is_line(job)       ? AS_LAUNCHED
                                                : callers[kind];
}

void rlimits_complete(uint64_t limits[LIMIT_COUNT])
{
    for (int kind = 0; kind < LIMIT_COUNT; kind++)
        if (limits[kind] == AS_LAUNCHED)
            limits[kind] = callers[kind];
}

void rlimits_restore(void)
{
    rlimits_apply(callers);
}

void rlimits_apply(const uint64_t limits[LIMIT_COUNT])
{
    for (int kind = 0; kind < LIMIT_COUNT; kind++) {
        struct rlimit limit = current(kind);
        limit.rlim_cur = limits[kind] < limit.rlim_max ? (rlim_t)limits[kind] : limit.rlim_max;
        setrlimit(kinds[kind].resource, &limit);
    }
}

static char *show(int kind, uint64_t value)
{
    if (value == LIMIT_UNLIMITED)
        return xstrdup("unlimited");
    return kinds[kind].is_size ? xasprintf("%" PRIu64 "K", value / 1024)
                               : xasprintf("%" PRIu64, value);
}

void rlimits_describe_shortfall(const uint64_t limits[LIMIT_COUNT], struct strlist *lines)
{
    for (int kind = 0; kind < LIMIT_COUNT; kind++) {
        rlim_t hard = current(kind).rlim_max;
        /* Open files always have a limit, so "unlimited" can only mean as many as allowed. */
        bool wants_most = kind == LIMIT_OPEN_FILES && limits[kind] == LIMIT_UNLIMITED;
        if (hard == RLIM_INFINITY || limits[kind] <= hard || wants_most)
            continue;
        AUTO_FREE char *wanted = show(kind, limits[kind]);
        AUTO_FREE char *allowed = show(kind, hard);
        strlist_addf(lines,
                     "limits.%s is %s, not %s, since the host's hard limit allows no more\n"
                     "  ask the administrator to raise the hard limit, or set limits.%s to %s",
                     kinds[kind].key, allowed, wanted, kinds[kind].key, allowed);
    }
}
