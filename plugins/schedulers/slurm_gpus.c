#include "schedulers/slurm_gpus.h"

#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "util/address.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/program.h"
#include "util/text.h"

enum { QUERY_SECONDS = 60 };

/* A launcher's step must see all of the job's GPUs. A step that names no GPUs repeats the job's
 * request, so after --gpus-per-task=1 a daemon gets only one. With --overlap it also loses the GPUs
 * of the sockets where it has no core. dlaunch cannot give a count, because mpirun chooses the
 * step's hosts. But Slurm counts nothing by the socket for a step, and gives a step that asks in
 * that way all GPUs that the job holds on its hosts. */
#define ALL_GPUS "SLURM_GPUS_PER_SOCKET=1"

/* The value of `key` up to the next space, or "". The caller frees it. */
static char *field(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    const char *value = found ? found + strlen(key) : "";
    return xstrndup(value, strcspn(value, " \n"));
}

/* "gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:4),nvme:1(CNT:1)" */
static hwloc_bitmap_t parse_gpus(const char *resources)
{
    hwloc_bitmap_t gpus = hwloc_bitmap_alloc();
    for (const char *item = resources; *item; item += *item == ',') {
        size_t length = strcspn(item, ",(");
        bool is_gpu = text_starts_with(item, "gpu:") || text_starts_with(item, "gpu(");
        if (is_gpu && text_starts_with(item + length, "(IDX:")) {
            const char *list = item + length + strlen("(IDX:");
            AUTO_FREE char *text = xstrndup(list, strcspn(list, ")"));
            AUTO_BITMAP indexes = bitmap_parse(text);
            if (indexes)
                hwloc_bitmap_or(gpus, gpus, indexes);
        }
        item += length;
        if (*item == '(')
            item += strcspn(item, ")");
    }
    return gpus;
}

/* Open MPI starts the ranks of its own host itself. From salloc's shell those ranks are in no step,
 * so Slurm hides no GPU from them, and a mask must. Inside another job's rank there already is a
 * mask, which may allow fewer GPUs. */
static void confine_this_host(struct allocation *allocation, const struct strlist *env,
                              hwloc_const_bitmap_t gpus)
{
    if (env_get(env, "SLURMD_NODENAME") || allocation->is_in_rank)
        return;
    AUTO_FREE char *list = bitmap_text_of_each(gpus);
    env_set(&allocation->launcher_env, "CUDA_VISIBLE_DEVICES", list);
}

/* "Nodes=node[0-1] CPU_IDs=0-7 Mem=0 GRES=gpu:4(IDX:0-3)" */
static void read_hosts_line(struct allocation *allocation, const struct strlist *env,
                            const char *line, int *position)
{
    AUTO_FREE char *list = field(line, "Nodes=");
    AUTO_FREE char *resources = field(line, " GRES=");
    AUTO_BITMAP gpus = parse_gpus(resources);
    SCOPED(strlist) names = {0};
    if (hwloc_bitmap_iszero(gpus) || hostlist_expand(list, &names, &(struct error){0}) < 0)
        return;
    if (!allocation->granted_gpus)
        allocation->granted_gpus = xcalloc((size_t)allocation->hosts.count, sizeof(int));
    for (int i = 0; i < names.count; i++) {
        *position = host_set_find(&allocation->hosts, names.items[i], *position);
        if (*position >= 0)
            allocation->granted_gpus[*position] = hwloc_bitmap_weight(gpus);
        if (host_names_match(names.items[i], this_host_name()))
            confine_this_host(allocation, env, gpus);
    }
}

/* A step that names GPUs inherits none of the job's other resources, such as "gres/nvme:1". */
static void keep_other_resources(struct allocation *allocation, const char *request)
{
    SCOPED(strlist) others = {0};
    SCOPED(strlist) items = strlist_of_pieces(request, ",");
    for (int i = 0; i < items.count; i++) {
        if (!text_starts_with(items.items[i], "gres:") &&
            !text_starts_with(items.items[i], "gres/"))
            continue;
        const char *resource = items.items[i] + strlen("gres/");
        if (strcspn(resource, ":=") != strlen("gpu") || !text_starts_with(resource, "gpu"))
            strlist_add(&others, resource);
    }
    AUTO_FREE char *list = strlist_join(&others, ",");
    if (others.count)
        env_set(&allocation->launcher_env, "SLURM_GRES", list);
}

/* `details` is what `scontrol --details show job` printed. */
static void read_gpus(struct allocation *allocation, const struct strlist *env, const char *details)
{
    SCOPED(strlist) lines = strlist_of_pieces(details, "\n");
    int position = 0;
    for (int i = 0; i < lines.count; i++) {
        if (i > 0 && text_starts_with(lines.items[i], "JobId="))
            break; /* another component */
        const char *line = lines.items[i] + strspn(lines.items[i], " ");
        if (text_starts_with(line, "Nodes="))
            read_hosts_line(allocation, env, line, &position);
    }
    if (!allocation->granted_gpus)
        return;
    env_put(&allocation->launcher_env, ALL_GPUS);
    AUTO_FREE char *request = field(details, " TresPerNode=");
    keep_other_resources(allocation, request);
}

static bool shows_gpu_request(const struct strlist *env)
{
    for (int i = 0; i < env->count; i++)
        if (env_matches(env->items[i], NAMES("SLURM_GPUS*", "SLURM_*_GPUS", "SLURM_*_PER_GPU")))
            return true;
    const char *per_task = env_get(env, "SLURM_TRES_PER_TASK");
    return per_task && strstr(per_task, "gpu");
}

/* Whether the job's own id is that of its array, as it is for an array's last task. */
static bool has_id_of_array(const struct allocation *allocation)
{
    AUTO_FREE char *prefix = xasprintf("%s_", allocation->job_id);
    return allocation->array_id && text_starts_with(allocation->array_id, prefix);
}

/* No variable tells how many GPUs the job holds on each host, so the controller is asked. Nor does
 * any tell a task of an array from a job that such a task has submitted. */
char *slurm_find_gpus(struct allocation *allocation, const struct strlist *env, bool wanted,
                      bool wants_details)
{
    wanted |= shows_gpu_request(env);
    /* salloc's shell is in no step, and has no variable for --gres. */
    bool may_hold_gpus = wanted || !env_get(env, "SLURMD_NODENAME");
    bool doubts_array = allocation->array_id && !has_id_of_array(allocation);
    if (!(may_hold_gpus || doubts_array || wants_details) || !env_get(env, "SLURM_CLUSTER_NAME"))
        return NULL;
    AUTO_FREE char *scontrol = program_find("scontrol", env_get(env, "PATH"));
    char *id = has_id_of_array(allocation) ? allocation->array_id : allocation->job_id;
    SCOPED(buffer) details = {0};
    struct program_call call = {.argv = (char *[]){scontrol, "--details", "show", "job", id, NULL},
                                .env = env->items,
                                .time_limit = QUERY_SECONDS,
                                .out = &details,
                                .err = &details};
    struct error error;
    int code = scontrol ? program_run(&call, &error) : fail(&error, 0, "scontrol is not on PATH");
    if (code == 0) {
        if (doubts_array && !strstr(buffer_text(&details), " ArrayJobId="))
            free(TAKE(allocation->array_id));
        read_gpus(allocation, env, buffer_text(&details));
        return buffer_take(&details);
    }
    const char *reason = code < 0 ? error.text : buffer_text(&details);
    if (wanted)
        warn_user("cannot check that the ranks get all of the job's GPUs: %.*s",
                  (int)strcspn(reason, "\n"), reason);
    if (shows_gpu_request(env))
        env_put(&allocation->launcher_env, ALL_GPUS);
    return NULL;
}

void slurm_forget_gpu_request(struct strlist *env)
{
    int index = strlist_find(env, ALL_GPUS);
    if (index >= 0)
        strlist_remove(env, index);
}
