/* The probe leaves PMI and PMIx alone, so that an MPI program after it finds them as the launcher
 * left them. */
#include "probe/probe.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launchers/rank_variables.h"
#include "protocol/channel.h"
#include "protocol/dial.h"
#include "protocol/messages.h"
#include "util/address.h"
#include "util/base64.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/text.h"

static int identify(struct probed_rank *probed, const struct strlist *env, struct error *error)
{
    const struct rank_variables *names = rank_variables_in(env);
    if (!names)
        return fail(error, EXIT_INTERNAL, "no variable tells this process its rank");
    probed->host = names->host ? xstrdup_or_null(env_get(env, names->host)) : NULL;
    if (names->size && !text_to_int(env_get(env, names->size), 1, RANK_LIMIT, &probed->size))
        return fail(error, EXIT_INTERNAL, "the launcher gave this rank no valid %s", names->size);
    if (!text_to_int(env_get(env, names->rank), 0, RANK_LIMIT - 1, &probed->rank))
        return fail(error, EXIT_INTERNAL, "the launcher gave this rank no valid %s", names->rank);
    return 0;
}

static bool on_message(void *owner, int type, struct wire *body)
{
    (void)owner, (void)type, (void)body;
    return false;
}

static void on_closed(void *outcome, int reason)
{
    *(int *)outcome = reason;
}

/* Waits until dlaunch has the result and hangs up, so that no result is still on its way when the
 * launcher ends. */
static int deliver(int fd, struct probed_rank *probed, struct error *error)
{
    SCOPED(buffer) body = {0};
    probed_rank_transfer(WIRE_TO(&body), probed);
    int reason = -1;
    AUTO(loop) *loop = loop_create();
    static const struct channel_handlers handlers = {.received = on_message, .closed = on_closed};
    struct channel *channel = channel_create(loop, fd, &handlers, &reason);
    channel_send(channel, 0, &body);
    channel_finish(channel);
    while (reason < 0)
        loop_turn(loop, NEVER);
    channel_destroy(channel);
    return reason ? fail(error, EXIT_INTERNAL, "lost dlaunch record: %s", strerror(reason)) : 0;
}

static int probe_and_send(const char *option, struct error *error)
{
    SCOPED(buffer) packed = base64_decode(option + strlen(PROBE_OPTION));
    struct wire in = WIRE_FROM(&packed);
    static struct front_end_address recorder; /* lives as long as the process */
    front_end_address_transfer(&in, &recorder);
    if (in.failed)
        return fail(error, EXIT_USAGE, "--probe is for dlaunch record, of this same version");
    SCOPED(strlist) env = strlist_copy(environ);
    SCOPED(probed_rank) probed = {0};
    if (identify(&probed, &env, error) < 0 || probed_rank_take(&probed, &env, error) < 0)
        return -1;
    int fd = dial_front_end(&recorder, PURPOSE_CONTROL, error);
    if (fd >= 0)
        return deliver(fd, &probed, error);
    /* The second line of that error gives advice for a job file, so it is replaced. */
    return fail(error, EXIT_INTERNAL,
                "%.*s\n  run dlaunch record on a host that the ranks can reach, or use "
                "dlaunch-shim --record",
                (int)strcspn(error->text, "\n"), error->text);
}

int probe_run(char *const *arguments)
{
    struct error error = {0};
    int exit_code = probe_and_send(arguments[0], &error) < 0 ? error.exit_code : 0;
    if (exit_code)
        fprintf(stderr, SHIM_COMPLAINT "%s: %s\n", this_host_name(), error.text);
    /* The program starts even so, or its peers would wait for it for ever. */
    char *const *command = arguments + 1;
    if (!*command)
        return exit_code;
    execvp(*command, command);
    /* Open MPI and srun look for a program in the working folder too. */
    AUTO_FREE char *here = xasprintf("./%s", *command);
    if (errno == ENOENT && !strchr(*command, '/'))
        execvp(here, command);
    fail(&error, errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, "cannot run %s on %s: %s",
         *command, this_host_name(), strerror(errno));
    return error_print(&error);
}
