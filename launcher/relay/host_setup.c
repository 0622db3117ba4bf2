#include "relay/host_setup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relay/host.h"
#include "relay/image.h"
#include "spec/expansion.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/tree.h"

/* A relay that has not run for FREEZE seconds was frozen. Within LOSS_NOTICE seconds of waking, it
 * finds out whether dlaunch has given the host up meanwhile. */
static const double TICK = 1, FREEZE = 2, LOSS_NOTICE = 3;

/* What the relay tells dlaunch-host. */
struct order {
    enum { ORDER_LAST_TRY, ORDER_DLAUNCH_LOST, ORDER_CLEAN_UP } kind;
    double lost_at;
};

/* What dlaunch-host has made of those orders. */
struct orders {
    const struct briefing *briefing;
    int relay;
    bool is_last_try, may_clean_up, relay_has_died;
    double deadline; /* after which the next try may be running */
};

/* What dlaunch-host tells the relay: first when the host is ready, then when it is clean. */
struct news {
    bool clean;
    struct error failure; /* with no text if all went well */
};

/* What dlaunch-host starts with. */
struct host_plan {
    const struct briefing *briefing;
    struct strlist own_variables;
    char *lacking_tmpdir; /* an env.TMPDIR that host_setup or the image may yet provide, or NULL */
};

static void host_plan_clear(struct host_plan *plan)
{
    strlist_clear(&plan->own_variables);
    free(plan->lacking_tmpdir);
}

static bool has_setup(const struct briefing *briefing)
{
    return briefing->host_setup.count > 0 || briefing->container.image;
}

/* The folder that the job's `env` gives as TMPDIR. NULL if it gives none, or one whose name is not
 * known yet, because it uses a rank's variables or the scratch folder. */
static char *stated_tmpdir(const struct role *role, const struct strlist *env)
{
    const char *value = env_get(&role->env, "TMPDIR");
    AUTO_FREE char *known =
        value ? expansion_apply_to_text(value, "", env, &(struct error){0}) : NULL;
    const char *folder = env_get(env, "TMPDIR");
    return known && folder && *folder ? path_join(role->workdir, folder) : NULL;
}

/* Returns NULL with errno set. */
static char *make_scratch_in(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/dlaunch-scratch-XXXXXX", folder);
    return mkdtemp(path) ? TAKE(path) : NULL;
}

static void refuse_tmpdir(const char *folder, struct error *error)
{
    fail(error, EXIT_INTERNAL,
         "cannot write in %s, which is the job's env.TMPDIR: %s\n"
         "  correct env.TMPDIR, or create that folder on every host, as host_setup can",
         folder, strerror(errno));
}

/* A TMPDIR that is merely inherited may be meant for another host, so it is passed over if it
 * cannot be used. One that the job states is not. */
static char *make_scratch(struct host_plan *plan, struct error *error)
{
    const struct briefing *briefing = plan->briefing;
    SCOPED(strlist) env = host_environment(briefing, briefing->roles, &plan->own_variables);
    AUTO_FREE char *stated =
        briefing->inherits_tmpdir ? NULL : stated_tmpdir(briefing->roles, &env);
    const char *folders[] = {stated ? stated : env_get(&env, "TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < LENGTH_OF(folders); i++) {
        char *scratch = folders[i] && folders[i][0] == '/' ? make_scratch_in(folders[i]) : NULL;
        if (scratch)
            return scratch;
        if (stated && !has_setup(briefing)) {
            refuse_tmpdir(stated, error);
            return NULL;
        }
        if (stated)
            plan->lacking_tmpdir = TAKE(stated);
    }
    fail(error, EXIT_INTERNAL,
         "cannot make a scratch folder in TMPDIR, /tmp or /dev/shm: %s\n"
         "  set env.TMPDIR to a folder that can be written",
         strerror(errno));
    return NULL;
}

static bool can_write_in(const char *folder)
{
    AUTO_FREE char *trial = make_scratch_in(folder);
    return trial && rmdir(trial) == 0;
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

static void run_setup(const struct host_plan *plan, struct task task, int relay,
                      struct error *error)
{
    const struct briefing *briefing = plan->briefing;
    if (run_lines(task, "host_setup", &briefing->host_setup, relay, error) < 0)
        return;
    const char *tmpdir = plan->lacking_tmpdir;
    bool still_lacks_tmpdir = tmpdir && !can_write_in(tmpdir);
    if (briefing->container.image)
        image_try(briefing, task, still_lacks_tmpdir ? tmpdir : NULL, relay, error);
    else if (still_lacks_tmpdir)
        refuse_tmpdir(tmpdir, error);
}

static int look_after_host(const void *context, int relay)
{
    const struct host_plan *plan = context;
    const struct briefing *briefing = plan->briefing;
    const char *scratch = env_get(&plan->own_variables, "DLAUNCH_SCRATCH");
    prctl(PR_SET_NAME, "dlaunch-host");
    process_drop_descriptors(relay);
    SCOPED(strlist) env = host_enter(briefing, &plan->own_variables);
    struct task task = {.env = &env,
                        .limits = briefing->limits,
                        .time_limit = briefing->host_setup_timeout,
                        .time_limit_key = "host_setup_timeout"};

    struct news news = {0};
    if (has_setup(briefing)) {
        run_setup(plan, task, relay, &news.failure);
        send(relay, &news, sizeof(news), MSG_NOSIGNAL);
    }
    struct orders orders = {.briefing = briefing, .relay = relay, .deadline = NEVER};
    while (!orders.may_clean_up) {
        /* Once the deadline has passed, the next try may be running. So the processes that
         * host_setup has left are killed then, even if a rank has not ended. */
        if (!task_idle(relay, orders.deadline))
            process_sweep_descendants();
        take_order(&orders);
    }

    if (orders.relay_has_died)
        host_sweep_strays(scratch);
    news = (struct news){.clean = true};
    host_enter_workdir(&env, briefing);
    run_cleanup(task, &orders, &news.failure);
    image_clean_up(briefing, task);
    process_sweep_descendants();
    if (tree_remove(scratch) < 0 && !*news.failure.text)
        fail(&news.failure, EXIT_INTERNAL,
             "cannot remove the scratch folder %s\n"
             "  if something is mounted in it, unmount that in host_cleanup",
             scratch);
    send(relay, &news, sizeof(news), MSG_NOSIGNAL);
    return EXIT_SUCCESS;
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
    SCOPED(host_plan) plan = {.briefing = briefing};
    env_setf(&plan.own_variables, "NODE_RANK", "%d", node_rank);
    setup->scratch = make_scratch(&plan, error);
    if (!setup->scratch)
        return -1;
    env_set(&plan.own_variables, "DLAUNCH_SCRATCH", setup->scratch);
    struct child_spec spec = {.name = "dlaunch-host, which sets the host up",
                              .function = look_after_host,
                              .context = &plan,
                              .socket_type = SOCK_SEQPACKET};
    struct child child;
    if (child_start(&child, &spec, error) < 0) {
        rmdir(setup->scratch);
        return -1;
    }
    loop_add(setup->loop, &setup->watch, child.socket, on_news, setup);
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
