#include "shim/checkup.h"

#include <errno.h>
#include <poll.h>

#include "relay/host.h"
#include "relay/image.h"
#include "relay/stack.h"
#include "relay/task.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/net.h"
#include "util/process.h"
#include "util/text.h"

static const double CONNECT_TIME_LIMIT = 4;

static char mark_of(int fd, double deadline)
{
    int reason = ENETUNREACH;
    if (fd >= 0 && !net_await(fd, POLLOUT, deadline))
        return CHECKUP_SILENT;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &reason, &(socklen_t){sizeof(reason)});
    return reason == 0 ? CHECKUP_CONNECTED : CHECKUP_REFUSED;
}

static void try_ports(struct wire *request, struct buffer *answer)
{
    SCOPED(endpoints) endpoints = {0};
    endpoints_transfer(request, &endpoints);
    int count = request->failed ? 0 : endpoints.count;
    AUTO_FREE int *attempts = xcalloc((size_t)count, sizeof(*attempts));
    process_raise_file_limit();
    for (int i = 0; i < count; i++)
        attempts[i] = net_connect(endpoints.items[i].address, endpoints.items[i].port);
    double deadline = clock_now() + CONNECT_TIME_LIMIT;
    for (int i = 0; i < count; i++) {
        buffer_printf(answer, "%c", mark_of(attempts[i], deadline));
        close_on_return(&attempts[i]);
    }
}

static int check_role(const struct briefing *briefing, const struct role *role, struct error *error)
{
    SCOPED(strlist) env = host_environment(briefing, role, NULL);
    SCOPED(rank_command) command = {0};
    if (enter_workdir(role, error) < 0)
        return -1;
    if (briefing->container.image)
        return image_find(briefing, &env, &command.argv, error);
    bool has_command = role->script || role->args.count > 0;
    return has_command ? rank_command_resolve(&command, role, &env, error) : 0;
}

static int check_health(const struct briefing *briefing, int cancel, struct error *error)
{
    SCOPED(strlist) env = host_enter(briefing, NULL);
    struct task task = {.name = "health_check",
                        .argv = NAMES("/bin/sh"),
                        .script = briefing->health_check.command,
                        .env = &env,
                        .limits = briefing->limits,
                        .time_limit = briefing->health_check.timeout,
                        .time_limit_key = "health_check.timeout"};
    int result = task_run(&task, cancel, error);
    process_sweep_descendants();
    return result;
}

static int check_host(const struct briefing *briefing, bool for_doctor, int cancel,
                      struct error *error)
{
    /* The folder and the command are not checked if host_setup may provide them. Before a try, they
     * are not checked for a job with several roles either: a host must not be retired for lacking
     * what only another role needs. */
    bool checks_roles =
        briefing->host_setup.count == 0 && (for_doctor || briefing->role_count == 1);
    for (int i = 0; checks_roles && i < briefing->role_count; i++)
        if (check_role(briefing, &briefing->roles[i], error) < 0)
            return -1;
    return briefing->health_check.command ? check_health(briefing, cancel, error) : 0;
}

static void check_stack_tools(const struct briefing *briefing, struct buffer *answer)
{
    SCOPED(strlist) env = host_environment(briefing, briefing->roles, NULL);
    SCOPED(strlist) obstacles = {0};
    stack_list_obstacles(env_get(&env, "PATH"), &obstacles);
    for (int i = 0; i < obstacles.count; i++)
        buffer_printf(answer, "\t%s", obstacles.items[i]);
}

char *checkup_run(const struct briefing *briefing, struct wire *request, int cancel)
{
    struct buffer answer = {0};
    try_ports(request, &answer);
    bool for_doctor = answer.length > 0;
    if (for_doctor)
        check_stack_tools(briefing, &answer);
    struct error error;
    if (check_host(briefing, for_doctor, cancel, &error) < 0)
        buffer_printf(&answer, "\n%s", error.text);
    return buffer_take(&answer);
}
