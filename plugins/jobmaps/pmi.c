/* The job map from Hydra and Intel MPI: PMI-1, a line each way on the socket PMI_FD. The child
 * inherits that socket and greets the launcher afresh. */
#include "jobmaps/jobmap.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spec/job.h"
#include "util/address.h"
#include "util/buffer.h"
#include "util/env.h"
#include "util/file.h"
#include "util/net.h"
#include "util/process.h"
#include "util/siphash.h"
#include "util/text.h"

enum { UNREAD_LOOK_INTERVAL_MS = 2, FILTER_PATIENCE_MS = 1000 };

static int launcher = -1;

static bool is_offered(const struct strlist *env)
{
    /* Slurm's own server, under --mpi=pmi2, would not let the child greet it again. */
    if (env_get(env, "SLURM_STEP_ID") && !env_get(env, "MPI_LOCALRANKID"))
        return false;
    int fd;
    struct stat status;
    return text_to_int(env_get(env, "PMI_FD"), 0, INT_MAX, &fd) && fstat(fd, &status) == 0 &&
           S_ISSOCK(status.st_mode);
}

static bool read_line(struct buffer *line)
{
    while (!strchr(buffer_text(line), '\n')) {
        ssize_t length = read_into(launcher, line);
        if (length == 0 || (length < 0 && errno != EINTR))
            return false;
    }
    return true;
}

/* Returns one field of the reply, which the caller frees; NULL if the request failed. */
static PRINTF_LIKE(2) char *ask(const char *field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *request = xvasprintf(format, arguments);
    va_end(arguments);
    SCOPED(buffer) line = {0};
    if (send(launcher, request, strlen(request), MSG_NOSIGNAL) < 0 || !read_line(&line))
        return NULL;
    SCOPED(strlist) reply = strlist_of_pieces(buffer_text(&line), " \n");
    const char *code = env_get(&reply, "rc");
    const char *value = env_get(&reply, field);
    return value && (!code || strcmp(code, "0") == 0) ? xstrdup(value) : NULL;
}

static char *get(const struct jobmap *map, const char *key)
{
    return ask("value", "cmd=get kvsname=%s key=%s\n", map->job_id, key);
}

static int refuse(struct error *error, const char *wanted)
{
    return fail(error, EXIT_INTERNAL,
                "the launcher did not give %s through PMI\n  let dlaunch start and place the ranks",
                wanted);
}

/* Places ranks from `*rank` on, by one "(first node,nodes,ranks on each)". */
static bool place_block(const char *block, int *node_of_rank, int size, int *rank)
{
    AUTO_FREE char *inside = xstrndup(block + 1, strcspn(block + 1, ")"));
    SCOPED(strlist) words = strlist_of_pieces(inside, ",");
    int first;
    int nodes;
    int per_node;
    if (words.count != 3 || !text_to_int(words.items[0], 0, size - 1, &first) ||
        !text_to_int(words.items[1], 1, RANK_LIMIT, &nodes) ||
        !text_to_int(words.items[2], 1, RANK_LIMIT, &per_node))
        return false;
    for (int i = 0; i / per_node < nodes && *rank < size; i++) {
        if (first + i / per_node >= size)
            return false;
        node_of_rank[(*rank)++] = first + i / per_node;
    }
    return true;
}

/* The blocks of "(vector,(0,2,4),(2,1,3))" repeat until every rank is placed. */
static int *parse_mapping(const char *mapping, int size)
{
    if (!text_starts_with(mapping, "(vector,("))
        return NULL;
    AUTO_FREE int *node_of_rank = xcalloc((size_t)size, sizeof(int));
    for (int rank = 0; rank < size;)
        for (const char *block = mapping; rank < size && (block = strchr(block + 1, '('));)
            if (!place_block(block, node_of_rank, size, &rank))
                return NULL;
    return TAKE(node_of_rank);
}

static int open_map(struct jobmap *map, struct strlist *env, struct error *error)
{
    if (!text_to_int(env_get(env, "PMI_FD"), 0, INT_MAX, &launcher) ||
        !text_to_int(env_get(env, "PMI_SIZE"), 1, RANK_LIMIT, &map->size) ||
        !text_to_int(env_get(env, "PMI_RANK"), 0, map->size - 1, &map->rank))
        return refuse(error, "a rank and a size");
    AUTO_FREE char *greeting = ask("cmd", "cmd=init pmi_version=1 pmi_subversion=1\n");
    if (!greeting || !(map->job_id = ask("kvsname", "cmd=get_my_kvsname\n")))
        return refuse(error, "the job's name");
    map->is_contact = map->rank == 0;
    /* A launcher leaves out a mapping that is longer than a value may be. */
    AUTO_FREE char *mapping = get(map, "PMI_process_mapping");
    map->node_of_rank = mapping ? parse_mapping(mapping, map->size) : NULL;
    return 0;
}

static void put(const struct jobmap *map, const char *key, const char *value)
{
    free(ask("cmd", "cmd=put kvsname=%s key=%s value=%s\n", map->job_id, key, value));
}

static int find_contact_host(struct jobmap *map, struct error *error)
{
    if (map->is_contact) {
        AUTO_FREE char *secret = xasprintf("%016" PRIx64 "%016" PRIx64, random_u64(), random_u64());
        put(map, "dlaunch-contact", this_host_name());
        put(map, "dlaunch-secret", secret);
    }
    free(ask("cmd", "cmd=barrier_in\n"));
    map->contact_host = get(map, "dlaunch-contact");
    map->secret = get(map, "dlaunch-secret");
    return map->contact_host && map->secret ? 0 : refuse(error, "rank 0's host");
}

/* Returns once the pipe is empty or has lost its reader. Only the latter is an event for poll(). */
static void wait_until_read(int pipe)
{
    int unread;
    while (ioctl(pipe, FIONREAD, &unread) == 0 && unread > 0)
        if (poll(&(struct pollfd){.fd = pipe}, 1, UNREAD_LOOK_INTERVAL_MS) > 0)
            return;
}

/* Hydra's proxy passes an abort on ahead of output that it has not read yet, and mpiexec may exit
 * without showing what comes after an abort. That would be the reason for the failure.
 *
 * A pipe may also lead to a filter, which writes only at the end of its input. Nothing tells when
 * it has done so, and it may never read at all, so it gets a fixed time. */
static void let_output_leave(void)
{
    bool has_filter = false;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat status;
        if (fstat(stream, &status) < 0 || !S_ISFIFO(status.st_mode))
            continue;
        if (proc_find_descriptor(net_peer_process(launcher), &status) >= 0)
            wait_until_read(stream);
        else
            has_filter = true;
    }
    if (has_filter) {
        process_drop_descriptors(launcher); /* bash leaves a second descriptor for >(filter) */
        poll(NULL, 0, FILTER_PATIENCE_MS);
    }
}

/* This and the next fail, harmlessly, if the child has finalized already. */
static void abort_job(int exit_code)
{
    let_output_leave();
    AUTO_FREE char *request = xasprintf("cmd=abort exitcode=%d\n", exit_code);
    send(launcher, request, strlen(request), MSG_NOSIGNAL);
}

static void finalize(void)
{
    free(ask("cmd", "cmd=finalize\n"));
}

const struct jobmap_source pmi_source = {
    .is_offered = is_offered,
    .open = open_map,
    .find_contact_host = find_contact_host,
    .abort = abort_job,
    .finalize = finalize,
};
