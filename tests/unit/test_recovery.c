/* What a run decides, and what becomes of its hosts. Each row is a story: how the launches and the
 * checks turn out, and the decisions that must follow. There is no process and no real clock. */
#include <stdlib.h>

#include "run/core/recovery.h"
#include "spec/load.h"

#include "text_asserts.h"

/* The results of launches and checks are words, in the order in which they are asked for. HOSTS are
 * letters, and dlaunch runs on host a.
 *
 *   ok             the job succeeds
 *   exit[@HOST]    a rank exits with code 1 after a second, first on that host or alike on all
 *   long, 75       the same after an hour, or with code 75
 *   stall, timeout, daemon, crash, usage
 *   lost@HOSTS     those hosts stop answering
 *   nostart        the launcher cannot start the job
 *   well           every host passes the check
 *   down@HOSTS     the check cannot reach those hosts
 *   cut@HOSTS      those hosts join the check, and then stop answering
 *   sick@HOSTS     those hosts fail health_check
 *
 * These add an event to the result that follows: link, stdin, interrupt, cancel. */
static const struct story {
    const char *name, *job, *results, *decisions, *hosts;
} stories[] = {
    {"a job that succeeds", "restarts: 3", "ok", "launch", "uuu"},
    {"no restart by default", "", "exit", "launch", "uuu"},
    {"quick failures back off until the budget is spent", "restarts: 4", "exit exit exit exit exit",
     "launch again launch again+0.2 launch again+0.4 launch again+0.8 launch", "uuu"},
    {"a long try renews the budget", "restarts: 1, restart_renewal: 10m", "exit long long exit",
     "launch again launch again launch again launch", "uuu"},
    {"restart_on picks causes and codes", "restarts: 9, restart_on: [stall, 75]", "stall 75 exit",
     "launch again launch again+0.2 launch", "uuu"},
    {"a stall is not among the causes", "restarts: 9, restart_on: [exit]", "stall", "launch",
     "uuu"},
    {"a timeout is final", "restarts: 9", "timeout", "launch", "uuu"},
    {"so is an interrupt", "restarts: 9", "interrupt exit", "launch", "uuu"},
    {"a job that never started is wrong", "restarts: 9", "nostart", "launch", "uuu"},
    {"a bad job is not checked", "restarts: 9, spares: 1", "usage", "launch", "uus"},
    {"stdin cannot be read twice", "restarts: 9", "stdin exit", "launch stdin-used", "uuu"},
    {"a spare takes over", "restarts: 1, spares: 1", "lost@b ok",
     "launch retire:b replace:b>c again launch", "uru"},
    {"but only with a restart", "spares: 1", "lost@b", "launch needs-restarts", "uus"},
    {"the job shrinks to min_nodes", "restarts: 2, min_nodes: 2", "lost@b lost@c",
     "launch retire:b replace:b again launch retire:c too-few", "url"},
    {"a dead daemon has the hosts checked", "restarts: 1, spares: 1", "daemon down@b ok",
     "launch check retire:b replace:b>c again launch", "uru"},
    {"a host that keeps the job from starting costs no restart", "spares: 1", "nostart down@b ok",
     "launch check retire:b replace:b>c launch", "uru"},
    {"a failed start with healthy hosts is final", "spares: 1", "nostart well", "launch check",
     "uus"},
    {"health_check runs first, and after each failure", "restarts: 1, spares: 1, health_check: x",
     "sick@c exit well ok", "check retire:c launch check again launch", "uur"},
    {"a check that no host passes is broken", "spares: 1, health_check: x", "sick@abc",
     "check no-host-well", "uus"},
    {"after a try, so is one that only spares pass", "restarts: 1, spares: 1, health_check: x",
     "well exit sick@ab", "check launch check no-host-well", "uus"},
    {"the host that fails first three times is retired", "restarts: 9, spares: 1",
     "exit@b exit@b exit@b ok",
     "launch again launch again+0.2 launch suspect:b replace:b>c again+0.4 launch", "uru"},
    {"it comes back if its spare fails too, and is not blamed again", "restarts: 6, spares: 1",
     "exit@b exit@b exit@b exit@c exit@b exit@b exit@b",
     "launch again launch again+0.2 launch suspect:b replace:b>c again+0.4 launch restore:b again "
     "launch again+0.2 launch again+0.4 launch",
     "uus"},
    {"without a spare no host is suspected", "restarts: 3, min_nodes: 1", "exit@b exit@b exit@b ok",
     "launch again launch again+0.2 launch again+0.4 launch", "uuu"},
    {"when all other hosts go at once, dlaunch waits for the network", "restarts: 1, min_nodes: 1",
     "lost@bc down@bc down@bc well ok", "launch check check+1 check+1 again launch", "uuu"},
    {"one other host is enough if the link is seen to be down", "restarts: 1, spares: 1",
     "link lost@b down@bc well ok", "launch check check+1 again launch", "uus"},
    {"a check during which the network came back is repeated", "restarts: 1, min_nodes: 1",
     "lost@bc down@b well ok", "launch check check again launch", "uuu"},
    {"and is believed the second time", "restarts: 1, min_nodes: 1", "lost@bc down@b down@b ok",
     "launch check check retire:b replace:b again launch", "uru"},
    {"the network has start_timeout to come back", "restarts: 1, min_nodes: 1, start_timeout: 3",
     "lost@bc down@bc down@bc ok",
     "launch check check+1 retire:b retire:c replace:b replace:c again launch", "urr"},
    {"a network that goes down between tries retires nobody", "restarts: 2, spares: 1",
     "exit nostart down@bc well ok", "launch again launch check check+1 launch", "uus"},
    {"a link that goes down in the first start costs no restart", "",
     "link nostart down@bc well ok", "launch check check+1 launch", "uuu"},
    {"but not again and again", "",
     "link nostart well link nostart well link nostart well link nostart well",
     "launch check launch check launch check launch check", "uuu"},
    {"hosts that joined a check before the link went down prove nothing",
     "spares: 1, health_check: x", "cut@bc down@bc well ok", "check check+1 check+1 launch", "uus"},
    {"a link that seems down in every check does not hold the run for ever",
     "restarts: 1, spares: 1", "link lost@b link down@b link down@b link down@b link down@b ok",
     "launch check check check check retire:b replace:b>c again launch", "uru"},
    {"hosts that crash are not waited for", "restarts: 1, min_nodes: 1", "crash down@bc ok",
     "launch check retire:b retire:c replace:b replace:c again launch", "urr"},
    {"hosts that were never reached are not waited for", "min_nodes: 1", "nostart down@bc ok",
     "launch check retire:b retire:c replace:b replace:c launch", "urr"},
    {"a cancelled allocation blames no host", "restarts: 9, spares: 1", "cancel lost@b", "launch",
     "uus"},
};

static struct {
    struct job *job;
    struct events events;
    struct recovery recovery;
    struct outcome outcome;
    const char *blamed;
    struct strlist results, decisions;
    double now;
    int try;
} run;

static void add(struct event event)
{
    event.time = run.now;
    event.try = run.try;
    recovery_add(&run.recovery, events_add(&run.events, event));
}

#define ADD(...) add((struct event){.kind = __VA_ARGS__})

/* Returns the next result, after adding the events that stand before it. The caller frees it. */
static char *next_result(void)
{
    static const char *const words[EVENT_KIND_COUNT] = {[EVENT_OWN_LINK_DOWN] = "link",
                                                        [EVENT_STDIN_USED] = "stdin",
                                                        [EVENT_INTERRUPTED] = "interrupt",
                                                        [EVENT_ALLOCATION_ENDED] = "cancel"};
    if (run.results.count == 0)
        return xstrdup("ok");
    AUTO_FREE char *word = xstrdup(run.results.items[0]);
    strlist_remove(&run.results, 0);
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        if (words[kind] && strcmp(word, words[kind]) == 0) {
            ADD(kind);
            return next_result();
        }
    }
    return TAKE(word);
}

static bool names(const char *result, const struct host_state *host)
{
    return strchr(strchrnul(result, '@'), host->host->name[0]);
}

static void launch(void)
{
    static const struct {
        const char *word;
        enum event_kind event;
        int exit_code;
        double seconds;
    } ends[] = {{"ok", EVENT_FINISHED, 0, 1},
                {"exit", EVENT_RANK_EXITED, 1, 1},
                {"long", EVENT_RANK_EXITED, 1, 3600},
                {"75", EVENT_RANK_EXITED, 75, 1},
                {"stall", EVENT_STALLED, EXIT_TIMEOUT, 1},
                {"timeout", EVENT_TIMED_OUT, EXIT_TIMEOUT, 1},
                {"daemon", EVENT_SHIM_ORPHANED, EXIT_INTERNAL, 1},
                {"crash", EVENT_RELAY_LOST, EXIT_INTERNAL, 1},
                {"lost", EVENT_HOST_LOST, EXIT_INTERNAL, 1},
                {"usage", EVENT_FAILED, EXIT_USAGE, 0},
                {"nostart", EVENT_LAUNCHER_ENDED, EXIT_INTERNAL, 0}};
    bool starts = true;
    for (int i = 0; i < run.results.count && i <= (strcmp(run.results.items[0], "link") == 0); i++)
        starts = !text_is_one_of(run.results.items[i], NAMES("usage", "nostart"));
    ADD(EVENT_LAUNCH_BEGAN);
    FOR_EACH_HOST (host, &run.recovery.hosts)
        if (starts && host->status == HOST_IN_USE)
            ADD(EVENT_RELAY_JOINED, .number = host != run.recovery.hosts.items);
    if (starts)
        ADD(EVENT_STARTED);
    AUTO_FREE char *result = next_result();
    size_t end = 0;
    while (!text_starts_with(result, ends[end].word))
        assert_true(++end < LENGTH_OF(ends));
    const struct event_row *row = &event_rows[ends[end].event];
    run.outcome = (struct outcome){.cause = {.kind = row->cause, .restart_on = row->restart_on},
                                   .started = starts,
                                   .seconds = ends[end].seconds,
                                   .doubts_hosts = cause_is_symptom(row->cause),
                                   .error.exit_code = ends[end].exit_code};
    if (row->cause == CAUSE_RELAY_LOST)
        ADD(EVENT_RELAY_LEFT, .number = EVENT_RELAY_LOST);
    run.blamed = NULL;
    FOR_EACH_HOST (host, &run.recovery.hosts) {
        if (names(result, host) && row->cause == CAUSE_HOST_LOST)
            ADD(EVENT_HOST_FAULTY, .host = host->host->name, .number = true, .text = "silent");
        else if (names(result, host))
            run.blamed = host->host->name;
    }
    ADD(EVENT_JUDGED);
}

static void check(void)
{
    ADD(EVENT_CHECK_BEGAN);
    AUTO_FREE char *result = next_result();
    FOR_EACH_HOST (host, &run.recovery.hosts) {
        bool is_down = names(result, host) && text_starts_with(result, "down");
        if (host_is_available(host) && !is_down)
            ADD(EVENT_RELAY_JOINED, .number = host != run.recovery.hosts.items);
        if (names(result, host))
            ADD(EVENT_HOST_FAULTY, .host = host->host->name,
                .number = !text_starts_with(result, "sick"), .text = result);
    }
    if (text_starts_with(result, "cut"))
        ADD(EVENT_RELAY_LEFT, .number = EVENT_HOST_LOST);
    run.now += 1;
    ADD(EVENT_CHECK_ENDED);
}

static void note(struct decision decision)
{
    static const char *const words[] = {[DECIDE_LAUNCH] = "launch",
                                        [DECIDE_CHECK_HOSTS] = "check",
                                        [DECIDE_SUSPECT] = "suspect",
                                        [DECIDE_RETIRE] = "retire",
                                        [DECIDE_REPLACE] = "replace",
                                        [DECIDE_RESTORE] = "restore",
                                        [DECIDE_BEGIN_TRY] = "again",
                                        [DECIDE_STOP_NO_HOST_WELL] = "no-host-well",
                                        [DECIDE_STOP_TOO_FEW_HOSTS] = "too-few",
                                        [DECIDE_STOP_STDIN_USED] = "stdin-used",
                                        [DECIDE_STOP_NEEDS_RESTARTS] = "needs-restarts"};
    if (!words[decision.kind])
        return;
    struct buffer text = {0};
    buffer_add_text(&text, words[decision.kind]);
    if (decision.host)
        buffer_printf(&text, ":%s", decision.host->host->name);
    if (decision.spare)
        buffer_printf(&text, ">%s", decision.spare->host->name);
    if (decision.delay > 0)
        buffer_printf(&text, "+%g", decision.delay);
    strlist_add_owned(&run.decisions, buffer_take(&text));
}

/* Adds the events that run/job/tries.c would add. Returns whether the run goes on. */
static bool carry_out(struct decision decision)
{
    const char *host = decision.host ? decision.host->host->name : NULL;
    int code = run.outcome.error.exit_code;
    note(decision);
    run.now += decision.delay;
    if (decision.kind == DECIDE_SUSPECT)
        ADD(EVENT_HOST_SUSPECTED, .host = host, .number = code);
    switch (decision.kind) {
    case DECIDE_LAUNCH:
        launch();
        return true;
    case DECIDE_CHECK_HOSTS:
        check();
        return true;
    case DECIDE_SUSPECT:
    case DECIDE_RETIRE:
        ADD(EVENT_HOST_RETIRED, .host = host, .text = "why");
        return true;
    case DECIDE_REPLACE:
        ADD(decision.spare ? EVENT_HOST_REPLACED : EVENT_HOST_DROPPED, .host = host,
            .text = decision.spare ? decision.spare->host->name : NULL);
        return true;
    case DECIDE_RESTORE:
        ADD(EVENT_HOST_RESTORED, .host = host, .number = code);
        return true;
    case DECIDE_END_TRY:
        ADD(EVENT_TRY_ENDED, .host = run.blamed, .number = code, .amount = run.outcome.seconds);
        return true;
    case DECIDE_RESTART:
        ADD(EVENT_RESTARTING);
        return true;
    case DECIDE_BEGIN_TRY:
        run.try++;
        ADD(EVENT_TRY_BEGAN);
        return true;
    default:
        return false;
    }
}

static void begin(const char *hosts, const char *keys)
{
    struct error error;
    AUTO_FREE char *yaml = xasprintf("{command: x, hosts: '%s', %s}", hosts, keys);
    struct job *job = job_from_yaml(yaml, &error);
    if (!job)
        fail_msg("%s", error.text);
    memset(&run, 0, sizeof(run));
    run.job = job;
    recovery_init(&run.recovery, job);
    ADD(EVENT_TRY_BEGAN);
}

static int finish(void **state)
{
    (void)state;
    recovery_clear(&run.recovery);
    events_clear(&run.events);
    job_destroy(run.job);
    strlist_clear(&run.results);
    strlist_clear(&run.decisions);
    return 0;
}

/* A letter for each host: in use, spare, leaving or retired. */
static void assert_hosts(const char *expected)
{
    SCOPED(buffer) letters = {0};
    FOR_EACH_HOST (host, &run.recovery.hosts)
        buffer_add(&letters, &"uslr"[host->status], 1);
    assert_string_equal(buffer_text(&letters), expected);
}

static void tell(void **state)
{
    const struct story *story = *state;
    begin("a,b,c", story->job);
    strlist_split(&run.results, story->results, " ");
    for (int steps = 0; carry_out(recovery_next(&run.recovery, &run.outcome)); steps++)
        assert_in_range(steps, 0, 100);
    AUTO_FREE char *decisions = strlist_join(&run.decisions, " ");
    assert_string_equal(decisions, story->decisions);
    assert_int_equal(run.results.count, 0);
    assert_hosts(story->hosts);
}

static void the_hosts_follow_the_events(void **state)
{
    (void)state;
    static const struct {
        enum event_kind kind;
        const char *host, *text, *hosts;
        int slack;
        const char *spare_for_it; /* if the host is leaving */
    } steps[] = {
        {EVENT_HOST_RETIRED, "b", "why", "ulssss", 5, "d"}, /* c is too small */
        {EVENT_HOST_REPLACED, "b", "d", "ursuss", 4, NULL},
        {EVENT_HOST_RETIRED, "d", "why", "urslss", 4, "e"}, /* e suits the place, though not d */
        {EVENT_HOST_REPLACED, "d", "e", "ursrus", 3, NULL},
        {EVENT_HOST_RESTORED, "b", NULL, "ussrus", 4, NULL}, /* e keeps the place */
        {EVENT_HOST_RESTORED, "d", NULL, "ussuss", 5, NULL},
        {EVENT_HOST_RETIRED, "f", "why", "ussusr", 4, NULL},
        {EVENT_HOST_RETIRED, "a", "why", "lssusr", 4, "b"}, /* none is large enough */
        {EVENT_HOST_DROPPED, "a", NULL, "rssusr", 3, NULL},
    };
    begin("a:16,b:2,c:1,d:8,e:2,f:2", "spares: 4, min_nodes: 1");
    const struct host_states *hosts = &run.recovery.hosts;
    for (size_t i = 0; i < LENGTH_OF(steps); i++) {
        ADD(steps[i].kind, .host = steps[i].host, .text = steps[i].text);
        assert_hosts(steps[i].hosts);
        assert_int_equal(host_states_slack(hosts), steps[i].slack);
        if (steps[i].spare_for_it)
            assert_ptr_equal(
                host_states_choose_spare(hosts, host_states_find(hosts, steps[i].host)),
                host_states_find(hosts, steps[i].spare_for_it));
    }
}

static void a_lost_host_has_time_to_end_its_ranks_and_its_cleanup(void **state)
{
    (void)state;
    begin("a,b", "host_cleanup: x, grace: 10, host_timeout: 30");
    run.now = 100;
    ADD(EVENT_RELAY_LEFT, .number = EVENT_HOST_LOST);
    assert_true(run.recovery.quiet_by == 0); /* no host had been told to set up */
    ADD(EVENT_TRY_PLACED);
    ADD(EVENT_RELAY_LEFT, .number = EVENT_HOST_LOST);
    ADD(EVENT_HOST_LOST);
    assert_true(run.recovery.ranks_end_by == 101.5 && run.recovery.quiet_by == 111.5);
    ADD(EVENT_RELAY_LEFT, .number = EVENT_HOST_ABANDONED);
    ADD(EVENT_HOST_ABANDONED);
    assert_true(run.recovery.ranks_end_by == 133.5 && run.recovery.quiet_by == 143.5);
}

int main(void)
{
    enum { OTHERS = 2 };
    struct CMUnitTest tests[OTHERS + LENGTH_OF(stories)] = {
        cmocka_unit_test_teardown(the_hosts_follow_the_events, finish),
        cmocka_unit_test_teardown(a_lost_host_has_time_to_end_its_ranks_and_its_cleanup, finish)};
    for (size_t i = 0; i < LENGTH_OF(stories); i++)
        tests[OTHERS + i] =
            (struct CMUnitTest){stories[i].name, tell, NULL, finish, (void *)&stories[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
