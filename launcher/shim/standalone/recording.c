#include "shim/standalone/recording.h"

#include <errno.h>
#include <string.h>

#include "layout/file/file.h"
#include "probe/probed_job.h"
#include "shim/standalone/rendezvous.h"
#include "util/clock.h"
#include "util/env.h"

static int hear_one(struct probed_job *job, int fd, double deadline, struct error *error)
{
    SCOPED(buffer) message = {0};
    if (!rendezvous_receive(fd, &message, PROBED_RANK_LIMIT, deadline))
        return 0;
    struct wire in = WIRE_FROM(&message);
    SCOPED(probed_rank) probed = {0};
    probed_rank_transfer(&in, &probed);
    return in.failed ? 0 : probed_job_add(job, &probed, error);
}

static int collect(struct probed_rank *own, const struct rendezvous *rendezvous, const char *path,
                   struct error *error)
{
    SCOPED(probed_job) job = {0};
    probed_job_add(&job, own, error);
    AUTO_CLOSE int listener = -1;
    if (job.size > 1 && (listener = rendezvous_listen(rendezvous, error)) < 0)
        return -1;
    while (!probed_job_is_complete(&job)) {
        AUTO_CLOSE int fd = rendezvous_accept(rendezvous, listener);
        if (fd < 0)
            break;
        if (hear_one(&job, fd, rendezvous->deadline, error) < 0)
            return -1;
    }
    return probed_job_save(&job, path, error);
}

static int contribute(struct probed_rank *own, const struct rendezvous *rendezvous,
                      struct error *error)
{
    AUTO_FREE char *address = NULL;
    AUTO_CLOSE int fd = rendezvous_connect(rendezvous, &address, error);
    if (fd < 0)
        return -1;
    SCOPED(buffer) message = {0};
    probed_rank_transfer(WIRE_TO(&message), own);
    if (rendezvous_send(fd, &message, rendezvous->deadline))
        return 0;
    return fail(error, EXIT_INTERNAL, "rank %d cannot report to the shim on %s: %s", own->rank,
                rendezvous->host, strerror(errno));
}

int standalone_record(struct jobmap *map, const struct strlist *env, const char *path,
                      double time_limit, struct error *error)
{
    SCOPED(probed_rank) own = {.rank = map->rank, .size = map->size};
    const char *host = jobmap_contact_host(map, error);
    /* Every rank looks, so that none starts its program. */
    if (!host || layout_check_destination(path, error) < 0 ||
        probed_rank_take(&own, env, error) < 0)
        return -1;
    /* The shims meet again, to agree on the program's variables, under the plain name. */
    AUTO_FREE char *name = xasprintf("%s record", map->job_id);
    struct rendezvous rendezvous = {
        .job_id = name,
        .host = host,
        .secret = map->secret,
        .alias = env_get(env, "MASTER_ADDR"),
        .is_local = map->node_count == 1,
        .deadline = clock_now() + time_limit,
    };
    return map->is_contact ? collect(&own, &rendezvous, path, error)
                           : contribute(&own, &rendezvous, error);
}
