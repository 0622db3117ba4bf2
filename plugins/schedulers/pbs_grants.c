#include "schedulers/pbs_grants.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "spec/job.h"
#include "util/buffer.h"
#include "util/env.h"
#include "util/file.h"
#include "util/program.h"
#include "util/text.h"

enum { ANSWER_SECONDS = 30 };

/* qmgr sends the server a request for each vnode, and pbsnodes one for the whole cluster. */
enum { FEW_VNODES = 256 };

/* A job has the submitter's PATH only if it asked. Grid Engine has a qstat too. */
static char *find_command(const struct strlist *env, const char *command)
{
    for (const char *const *name = NAMES("PATH", "PBS_O_PATH"); *name; name++) {
        const char *folders = env_get(env, *name);
        AUTO_FREE char *neighbour = folders ? program_find("pbsnodes", folders) : NULL;
        if (neighbour)
            return path_join(dirname(neighbour), command);
    }
    return NULL;
}

/* What a command of PBS prints, or NULL. `argument` may be NULL. The caller frees the answer. */
static char *ask(const struct strlist *env, const char *command, const char *option,
                 const char *argument)
{
    AUTO_FREE char *path = find_command(env, command);
    return path ? scheduler_ask(NAMES(path, option, argument), env->items, ANSWER_SECONDS) : NULL;
}

/* The job's attributes as NAME=VALUE; none if the server does not answer. */
static void ask_about_job(const struct strlist *env, struct strlist *attributes)
{
    AUTO_FREE char *answer = ask(env, "qstat", "-f", env_get(env, "PBS_JOBID"));
    /* "    name = value", continued on lines that start with a tab. */
    SCOPED(strlist) lines = strlist_of_pieces(answer ? answer : "", "\n");
    for (int i = 0; i < lines.count;) {
        SCOPED(buffer) line = {0};
        do
            buffer_add_text(&line, lines.items[i] + strspn(lines.items[i], " \t"));
        while (++i < lines.count && lines.items[i][0] == '\t');
        const char *equals = strstr(buffer_text(&line), " = ");
        if (equals)
            strlist_addf(attributes, "%.*s=%s", (int)(equals - line.data), line.data, equals + 3);
    }
}

static int sum_after(const char *text, const char *phrase)
{
    int sum = 0;
    for (; (text = strstr(text, phrase)); text++)
        sum += MAX(0, MIN(number_after(text, phrase), RANK_LIMIT));
    return sum;
}

/* Both lists have the same chunks: "a/0*8+b/0" and "(a[0]:ncpus=4+a[1]:ncpus=4)+(b:...)". */
static void read_chunks(struct allocation *allocation, const char *exec_host,
                        const char *exec_vnode)
{
    SCOPED(strlist) places = strlist_of_pieces(exec_host, "+");
    SCOPED(strlist) chunks = strlist_of_pieces(exec_vnode, ")");
    if (strstr(exec_vnode, ":ngpus="))
        allocation->granted_gpus = xcalloc((size_t)allocation->hosts.count, sizeof(int));
    for (int i = 0, at = 0; i < places.count && i < chunks.count; i++) {
        *strchrnul(places.items[i], '/') = '\0';
        struct host *host = allocation_find_host(allocation, places.items[i], &at);
        if (!host)
            continue;
        host->granted_cpus += sum_after(chunks.items[i], ":ncpus=");
        if (allocation->granted_gpus)
            allocation->granted_gpus[at] += sum_after(chunks.items[i], ":ngpus=");
    }
}

/* The vnodes that are a whole chunk and have a host's own name. Any other, such as "a[0]", is a
 * part of a host. A job that has all parts of a host is given the vnode with the host's name too.
 */
static struct strlist list_host_vnodes(const struct allocation *allocation, const char *exec_vnode)
{
    struct strlist vnodes = {0};
    SCOPED(strlist) chunks = strlist_of_pieces(exec_vnode, ")");
    for (int i = 0, at = 0; i < chunks.count; i++) {
        const char *chunk = chunks.items[i] + strspn(chunks.items[i], "+(");
        AUTO_FREE char *name = xstrndup(chunk, strcspn(chunk, ":"));
        bool is_repeat = vnodes.count > 0 && strcmp(name, vnodes.items[vnodes.count - 1]) == 0;
        if (!is_repeat && !strpbrk(chunk, "+[") && allocation_find_host(allocation, name, &at))
            strlist_add(&vnodes, name);
    }
    return vnodes;
}

/* Each vnode's name ends a line that is not indented, and its attributes follow. */
static char *ask_about_vnodes(const struct strlist *env, const struct strlist *vnodes)
{
    AUTO_FREE char *names = strlist_join(vnodes, ",");
    AUTO_FREE char *directive = xasprintf("list node %s state", names);
    char *answer = vnodes->count <= FEW_VNODES ? ask(env, "qmgr", "-c", directive) : NULL;
    return answer ? answer : ask(env, "pbsnodes", "-av", NULL);
}

static int compare_names(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

/* Leaves the vnodes that the job has to itself. Returns false if the server does not say. */
static bool keep_exclusive_vnodes(struct strlist *vnodes, const struct strlist *env)
{
    AUTO_FREE char *answer = ask_about_vnodes(env, vnodes);
    if (!answer)
        return false;
    SCOPED(strlist) lines = strlist_of_pieces(answer, "\n");
    SCOPED(strlist) exclusive = {0};
    const char *name = "";
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *text = line + strspn(line, " \t");
        if (text == line)
            name = text_starts_with(line, "Node ") ? line + strlen("Node ") : line;
        else if (text_starts_with(text, "state = ") && strstr(text, "job-exclusive"))
            strlist_add(&exclusive, name);
    }
    strlist_sort(&exclusive, strcmp);
    for (int i = vnodes->count - 1; i >= 0; i--)
        if (!exclusive.count || !bsearch(vnodes->items[i], exclusive.items, (size_t)exclusive.count,
                                         sizeof(char *), compare_names))
            strlist_remove(vnodes, i);
    return true;
}

/* A job with whole hosts holds more than its chunks say. A site can make its hosts exclusive
 * whatever a job asks for, or ignore the request, so the hosts' own state decides. */
static void find_whole_hosts(struct allocation *allocation, const struct strlist *env,
                             const char *exec_vnode, const char *place)
{
    SCOPED(strlist) vnodes = list_host_vnodes(allocation, exec_vnode);
    bool is_known = vnodes.count == 0 || keep_exclusive_vnodes(&vnodes, env);
    if (!is_known && !strstr(place, "excl")) {
        if (allocation->hosts.items->granted_cpus == 1)
            warn_user(
                "PBS does not say whether this job has its hosts to itself, so the job uses only "
                "its ncpus\n"
                "  for whole hosts, request place=excl, or check that pbsnodes -av works here");
        return;
    }
    for (int i = 0, at = 0; i < vnodes.count; i++) {
        struct host *host = allocation_find_host(allocation, vnodes.items[i], &at);
        host->is_whole = true;
        host->granted_cpus = 0;
        if (allocation->granted_gpus)
            allocation->granted_gpus[at] = 0;
    }
}

/* NCPUS is the first chunk's ompthreads, which is its ncpus only by default. */
static void guess_grants(struct allocation *allocation, const struct strlist *env)
{
    int guessed = 0;
    FOR_EACH (host, allocation->hosts.items, allocation->hosts.count)
        if (host->slots == 1 && text_to_int(env_get(env, "NCPUS"), 1, RANK_LIMIT, &guessed))
            host->granted_cpus = guessed;
    if (guessed)
        warn_user(
            "qstat does not describe this job, so dlaunch takes NCPUS (%d) as its ncpus\n"
            "  that is wrong if the job sets ompthreads; check that qstat -f $PBS_JOBID works here",
            guessed);
}

void pbs_read_grants(struct allocation *allocation, const struct strlist *env)
{
    SCOPED(strlist) job = {0};
    ask_about_job(env, &job);
    const char *exec_host = env_get(&job, "exec_host");
    const char *exec_vnode = env_get(&job, "exec_vnode");
    const char *select = env_get(&job, "schedselect");
    if (!select)
        select = env_get(&job, "Resource_List.select");
    if (!exec_host || !exec_vnode) {
        guess_grants(allocation, env);
        return;
    }
    read_chunks(allocation, exec_host, exec_vnode);
    const char *place = env_get(&job, "Resource_List.place");
    find_whole_hosts(allocation, env, exec_vnode, place ? place : "");
    const char *typed = env_get(&job, "Resource_List.select");
    allocation->names_only_hosts =
        typed && !text_contains_any(typed, NAMES("ncpus=", "mpiprocs=", "ompthreads="));
    /* Unasked, PBS would give each of a chunk's ranks a thread for every CPU of the chunk. */
    const char *threads = env_get(env, "OMP_NUM_THREADS");
    const char *its_own = env_get(env, "NCPUS");
    if (select && !strstr(select, "ompthreads=") && threads && its_own &&
        strcmp(threads, its_own) == 0)
        allocation->unasked_variable = "OMP_NUM_THREADS";
}
