#include "inspect/unlisted.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/net.h"
#include "util/siphash.h"

/* A hash stands for the job's name, which may be long and which other users can read here. */
static char *start_of_socket_name(const char *job_name)
{
    if (!job_name)
        return xasprintf("dlaunch-unlisted-%u-", geteuid());
    uint64_t hash = siphash((const uint64_t[2]){0}, job_name, strlen(job_name));
    return xasprintf("dlaunch-unlisted-%u-%016" PRIx64 "-", geteuid(), hash);
}

int unlisted_mark(const char *job_name, const char *job_id)
{
    AUTO_FREE char *start = start_of_socket_name(job_name);
    AUTO_FREE char *name = xasprintf("%s%s", start, job_id);
    return net_listen_locally(name);
}

bool unlisted_run_exists(const char *job_name)
{
    SCOPED(buffer) sockets = {0};
    AUTO_FREE char *start = start_of_socket_name(job_name);
    return file_read("/proc/net/unix", SIZE_MAX, &sockets, &(struct error){0}) == 0 &&
           strstr(buffer_text(&sockets), start);
}
