/* A training job of Amazon SageMaker. It states no slots, and runs its command on every host. */
#include <jansson.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "schedulers/scheduler.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/net.h"
#include "util/text.h"

enum { STAND_BY_PORT = 29399, SECONDS_TO_FIND_FIRST = 600, SECONDS_OF_SILENCE = 300 };
enum { ATTEMPT_MILLISECONDS = 5000, PAUSE_MILLISECONDS = 100 };

static bool add_hosts(struct allocation *allocation, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name)
            return false;
        allocation_add_slots(allocation, name, 0);
    }
    return json_is_array(names);
}

static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    const char *text = env_get(env, "SM_HOSTS");
    json_auto_t *names = json_loads(text, 0, NULL);
    if (!add_hosts(allocation, names))
        return fail(error, EXIT_INTERNAL, "SM_HOSTS is not a JSON list of names: %s", text);
    const char *here = env_get(env, "SM_CURRENT_HOST");
    if (here && allocation->hosts.count && strcmp(here, allocation->hosts.items[0].name) != 0)
        allocation->copy_advice = "run dlaunch only on the first of SM_HOSTS";
    const char *interface = env_get(env, "SM_NETWORK_INTERFACE_NAME");
    if (interface && *interface)
        allocation->interface = xstrdup(interface);
    return 0;
}

/* Nobody accepts, and nothing is said: the kernel holds the copies' connections until this process
 * ends, however it does. */
static void hold_copies(void)
{
    int port = STAND_BY_PORT;
    int fd = net_bind(NULL, &port, true);
    if (fd < 0 || listen(fd, INT_MAX) < 0)
        warn_user("the other hosts will stay up for %d s, however long the job takes, since "
                  "dlaunch cannot listen on port %d: %m",
                  SECONDS_TO_FIND_FIRST, STAND_BY_PORT);
}

static int connect_once(const char *host)
{
    SCOPED(strlist) addresses = address_resolve(host);
    for (int i = 0; i < addresses.count; i++) {
        struct pollfd attempt = {net_connect(addresses.items[i], STAND_BY_PORT), POLLOUT, 0};
        if (attempt.fd >= 0 && poll(&attempt, 1, ATTEMPT_MILLISECONDS) > 0 &&
            attempt.revents == POLLOUT)
            return attempt.fd;
        close_on_return(&attempt.fd);
    }
    return -1;
}

static void wait_for_first_copy(const char *host)
{
    double deadline = clock_now() + SECONDS_TO_FIND_FIRST;
    AUTO_CLOSE int fd = -1;
    while ((fd = connect_once(host)) < 0 && clock_now() < deadline)
        poll(NULL, 0, PAUSE_MILLISECONDS);
    if (fd < 0) {
        warn_user("no dlaunch answered on %s in %d s; that host's log tells how the job ended",
                  host, SECONDS_TO_FIND_FIRST);
        return;
    }
    /* Every host gets a TERM when the job is stopped, and the ranks here need time to save. */
    signal(SIGTERM, SIG_IGN);
    warn_user("dlaunch on %s runs the job; this copy only keeps its own host up until the job ends",
              host);
    net_keep_alive(fd, SECONDS_OF_SILENCE);
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) < 0)
        continue;
}

/* A host goes down when its command ends, and any code but 0 fails the whole job. */
static bool stand_by(const struct allocation *allocation)
{
    if (allocation->copy_advice)
        wait_for_first_copy(allocation->hosts.items[0].name);
    else if (allocation->hosts.count > 1)
        hold_copies();
    return allocation->copy_advice != NULL;
}

/* These two repeat the host's name, among much else. */
static void set_host_in_json(struct strlist *env, const char *name, const char *host)
{
    const char *text = env_get(env, name);
    json_auto_t *object = text ? json_loads(text, 0, NULL) : NULL;
    if (!json_is_object(object))
        return;
    json_object_set_new(object, "current_host", json_string(host));
    json_object_set_new(json_object_get(object, "resource_config"), "current_host",
                        json_string(host));
    if (json_object_get(object, "is_master"))
        json_object_set_new(object, "is_master", json_false());
    AUTO_FREE char *mended = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII);
    env_set(env, name, mended);
}

/* A rank that ssh has started has only the variables of the caller's host. */
static void mend_rank_env(struct strlist *env)
{
    const char *list = env_get(env, "DLAUNCH_HOSTS");
    const char *callers = env_get(env, "SM_CURRENT_HOST");
    SCOPED(strlist) hosts = {0};
    int node;
    if (!list || !callers || hostlist_expand(list, &hosts, &(struct error){0}) < 0 ||
        !text_to_int(env_get(env, "NODE_RANK"), 0, hosts.count - 1, &node))
        return;
    const char *host = hosts.items[node];
    AUTO_FREE char *quoted = xasprintf("\"%s\"", host);
    /* Where a launcher places the shim alone, hosts have other names and their own values. */
    if (strcmp(host, callers) == 0 || !strstr(env_get(env, "SM_HOSTS"), quoted))
        return;
    env_set(env, "SM_CURRENT_HOST", host);
    set_host_in_json(env, "SM_RESOURCE_CONFIG", host);
    set_host_in_json(env, "SM_TRAINING_ENV", host);
    const char *alike = env_get(env, "SM_CURRENT_INSTANCE_GROUP_HOSTS");
    if (alike && !strstr(alike, quoted))
        env_unset_matching(env, NAMES("SM_CURRENT_INSTANCE_*", "SM_NUM_*", "SM_RESOURCE_CONFIG",
                                      "SM_TRAINING_ENV"));
}

const struct scheduler sagemaker_scheduler = {
    .name = "sagemaker",
    .title = "SageMaker",
    .signs = NAMES("SM_HOSTS"),
    .read = read_allocation,
    .id_variable = "TRAINING_JOB_NAME",
    .job_variables = NAMES("SM_*"),
    .mend_rank_env = mend_rank_env,
    .stand_by = stand_by,
};
