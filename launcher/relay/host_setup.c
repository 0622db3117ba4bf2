#include "relay/host_setup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relay/host.h"
#include "shim/container.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/process.h"
#include "util/tree.h"

/* A relay that has not run for FREEZE seconds was frozen. Within LOSS_NOTICE seconds of waking, it
 * finds out whether dlaunch has given the host up meanwhile. */
static const double TICK = 1, FREEZE = 2, LOSS_NOTICE = 3;

/* What the relay tells the process. */
struct order {
    enum { ORDER_LAST_TRY, ORDER_DLAUNCH_LOST, ORDER_CLEAN_UP } kind;
    double lost_at;
};

/* What the process has made of those orders. */
struct orders {
    const struct briefing *briefing;
    int relay;
    bool is_last_try, may_clean_up, relay_has_died;
    double deadline; /* after which the next try may be running */
};

/* What the process tells the relay: first when the host is ready, then when it is clean. */
struct news {
    bool clean;
    struct error failure; /* with no text if all went well */
};

static char *make_scratch(const struct briefing *briefing, struct error *error)
{
    SCOPED(strlist) env = {0};
    host_environment(&env, briefing, briefing->roles, NULL);
    const char *folders[] = {env_get(&env, "TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < LENGTH_OF(folders); i++) {
        if (!folders[i] || folders[i][0] != '/')
            continue;
        AUTO_FREE char *path = xasprintf("%s/dlaunch-scratch-XXXXXX", folders[i]);
        if (mkdtemp(path))
            return TAKE(path);
    }
    fail(error, EXIT_INTERNAL,
         "cannot make a scratch folder in TMPDIR, /tmp or /dev/shm: %s\n"
         "  set env.TMPDIR to a folder that can be written",
         strerror(errno));
    return NULL;
}

/* Reads one order, and returns the deadline. */
static double take_order(void *owner)
{
    struct orders *orders = owner;
    const struct briefing *briefing = orders->briefing;
    struct order order;
    if (recv(orders->relay, &order, sizeof(order), 0) != sizeof(order)) {
        orders->relay_has_died = orders->may_clean_up = true;
        order = (struct order){ORDER_DLAUNCH_LOST, clock_now()};
    }
    orders->is_last_try |= order.kind == ORDER_LAST_TRY;
    orders->may_clean_up |= order.kind == ORDER_CLEAN_UP;
    if (order.kind == ORDER_DLAUNCH_LOST && !orders->is_last_try) {
        double allowance = briefing->host_cleanup.count > 0 ? briefing->grace : 0;
        orders->deadline = fmin(orders->deadline, order.lost_at + allowance);
    }
    return orders->deadline;
}

static int run_lines(struct task task, const char *name, const struct strlist *lines, int cancel,
                     struct error *error)
{
    if (lines->count == 0)
        return 0;
    AUTO_FREE char *text = strlist_join(lines, "\n");
    task.name = name;
    task.argv = (const char *[]){"bash", "-e", "-o", "pipefail", NULL};
    task.script = text;
    return task_run(&task, cancel, error);
}

static bool has_setup(const struct briefing *briefing)
{
    return briefing->host_setup.count > 0 || briefing->container.image;
}

static void run_cleanup(struct task task, struct orders *orders, struct error *error)
{
    double time_left = orders->deadline - clock_now();
    if (time_left <= 0)
        return;
    task.time_limit = fmin(task.time_limit, time_left);
    task.on_cancel = take_order;
    task.owner = orders;
    run_lines(task, "host_cleanup", &orders->briefing->host_cleanup, orders->relay, error);
}

static _Noreturn void look_after_host(const struct briefing *briefing, const char *scratch,
                                      int node_rank, int relay)
{
    prctl(PR_SET_NAME, "dlaunch-host");
    process_drop_descriptors(relay);
    struct strlist own = {0};
    env_set(&own, "DLAUNCH_SCRATCH", scratch);
    env_setf(&own, "NODE_RANK", "%d", node_rank);
    struct strlist env = {0};
    host_enter(&env, briefing, &own);
    struct task task = {.env = &env,
                        .limits = briefing->limits,
                        .time_limit = briefing->host_setup_timeout,
                        .time_limit_key = "host_setup_timeout"};

    struct news news = {0};
    if (has_setup(briefing)) {
        if (run_lines(task, "host_setup", &briefing->host_setup, relay, &news.failure) == 0 &&
            briefing->container.image)
            container_try(briefing, task, relay, &news.failure);
        send(relay, &news, sizeof(news), MSG_NOSIGNAL);
    }
    struct orders orders = {.briefing = briefing, .relay = relay, .deadline = NEVER};
    while (!orders.may_clean_up) {
        /* What host_setup has started must end in time, even if a rank does not. */
        if (!task_idle(relay, orders.deadline))
            process_sweep_descendants();
        take_order(&orders);
    }

    if (orders.relay_has_died)
        host_sweep_strays(scratch);
    news = (struct news){.clean = true};
    host_enter_workdir(&env, briefing);
    run_cleanup(task, &orders, &news.failure);
    process_sweep_descendants();
    if (tree_remove(scratch) < 0 && !*news.failure.text)
        fail(&news.failure, EXIT_INTERNAL,
             "cannot remove the scratch folder %s\n  have host_cleanup unmount what is in it",
             scratch);
    send(relay, &news, sizeof(news), MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS);
}

static void on_news(void *owner)
{
    struct host_setup *setup = owner;
    struct news news;
    if (recv(setup->watch.fd, &news, sizeof(news), 0) != sizeof(news)) {
        news.clean = true;
        fail(&news.failure, EXIT_INTERNAL, "dlaunch-host, which cleans up the host, was killed");
        tree_remove(setup->scratch);
    }
    if (news.clean)
        loop_close(setup->loop, &setup->watch);
    else if (setup->state != HOST_SETTING_UP)
        return;
    setup->state = news.clean ? HOST_CLEAN : HOST_READY;
    setup->changed(setup->owner, *news.failure.text ? news.failure.text : NULL);
}

int host_setup_begin(struct host_setup *setup, const struct briefing *briefing, int node_rank,
                     struct error *error)
{
    setup->scratch = make_scratch(briefing, error);
    if (!setup->scratch)
        return -1;
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child < 0) {
        fail(error, EXIT_INTERNAL, "cannot set the host up: %s", strerror(errno));
        rmdir(setup->scratch);
        return -1;
    }
    if (child == 0)
        look_after_host(briefing, setup->scratch, node_rank, ends[1]);
    close(ends[1]);
    setup->watch = (struct watch){.fd = ends[0], .ready = on_news, .owner = setup};
    loop_watch(setup->loop, &setup->watch, EPOLLIN);
    setup->has_lines = briefing->host_setup.count > 0 || briefing->host_cleanup.count > 0;
    setup->ticked_at = clock_now();
    setup->state = has_setup(briefing) ? HOST_SETTING_UP : HOST_READY;
    return 0;
}

static void give_order(const struct host_setup *setup, struct order order)
{
    send(setup->watch.fd, &order, sizeof(order), MSG_NOSIGNAL);
}

double host_setup_tick(struct host_setup *setup)
{
    if (!setup->has_lines)
        return NEVER;
    double now = clock_now();
    if (now - setup->ticked_at > FREEZE) {
        setup->frozen_from = setup->ticked_at;
        setup->frozen_until = now;
    }
    setup->ticked_at = now;
    return now + TICK;
}

void host_setup_note_last_try(struct host_setup *setup)
{
    if (setup->state == HOST_READY)
        give_order(setup, (struct order){.kind = ORDER_LAST_TRY});
}

void host_setup_note_loss(struct host_setup *setup)
{
    if (!setup->has_lines || setup->is_lost || setup->state == HOST_CLEAN)
        return;
    setup->is_lost = true;
    double now = clock_now();
    bool has_just_woken = setup->frozen_until > 0 && now - setup->frozen_until < LOSS_NOTICE;
    give_order(setup,
               (struct order){ORDER_DLAUNCH_LOST, has_just_woken ? setup->frozen_from : now});
}

void host_setup_end(struct host_setup *setup)
{
    if (setup->state != HOST_SETTING_UP && setup->state != HOST_READY)
        return;
    setup->state = HOST_CLEANING;
    give_order(setup, (struct order){.kind = ORDER_CLEAN_UP});
}
