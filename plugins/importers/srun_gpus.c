/* Which GPUs srun shows each task. */
#include <string.h>

#include "importers/srun.h"
#include "util/env.h"
#include "util/text.h"

/* The most that one host gets; 0 when the line does not tell. */
static int tasks_per_host(const struct import *import)
{
    int tasks = import_rank_count(import), nodes = import_count(import, "nodes");
    return tasks > 0 && nodes > 0 ? (tasks + nodes - 1) / nodes
                                  : import_count(import, "ranks_per_node");
}

int srun_gpus_per_host(const struct import *import)
{
    int tasks = tasks_per_host(import), sharing = import_count(import, "tasks-per-gpu");
    int nodes = import_count(import, "nodes"), own = import_count(import, "gpus-per-task");
    if (import_count(import, "gpus-per-node") > 0)
        return import_count(import, "gpus-per-node");
    if (import_count(import, "gpus") > 0 && nodes > 0)
        return import_count(import, "gpus") / nodes;
    return sharing > 0 ? tasks / sharing : own < 1024 && tasks < 1024 ? tasks * own : 0;
}

static void request_gpus(struct import *import)
{
    const char *type = import_mark(import, "gpu-type");
    if (srun_gpus_per_host(import) > 0)
        strlist_addf(&import->requests, "--gres=gpu:%s%d", type ? type : "",
                     srun_gpus_per_host(import));
    else if (import_mark(import, "gpus"))
        strlist_addf(&import->requests, "--gpus=%s%s", type ? type : "",
                     import_mark(import, "gpus"));
}

bool srun_has_gpus(const struct import *import)
{
    return import_mark(import, "gpus") || import_mark(import, "gpus-per-node") ||
           import_mark(import, "gpus-per-task");
}

/* In a step that has GPUs, Slurm replaces the caller's list of devices by its own. */
static void drop_device_list(struct import *import)
{
    if (srun_has_gpus(import))
        env_unset(&import->job.env, "CUDA_VISIBLE_DEVICES");
}

static void give_nearest(struct import *import, int tasks, int gpus, int own)
{
    import_setf(import, GPUS_PER_RANK, "%d",
                own > 0                     ? own
                : tasks > 0 && gpus > tasks ? gpus / tasks
                                            : 1);
    if (gpus > 0 && gpus < tasks)
        import_set(import, OVERSUBSCRIBE, "true");
    /* A script that only counts each task's GPUs gets as many, whichever they are. */
    if (!import->script || own == 0 || srun_binding(import, "gpu-bind"))
        import_refuse(import, "the job gives each rank the nearest free GPUs; srun follows "
                              "gres.conf, and may show a task other or more GPUs");
}

/* Each task sees what --gpu-bind gives it; else its own in order; else all that the step has. */
void srun_place_gpus(struct import *import)
{
    const char *bind = srun_binding(import, "gpu-bind");
    int tasks = tasks_per_host(import), gpus = srun_gpus_per_host(import);
    int own = import_count(import, "gpus-per-task");
    bool unbound =
        bind ? strcmp(bind, "none") == 0 : own == 0 && !import_mark(import, "tasks-per-gpu");
    SCOPED(strlist) lists = {0};
    import_consider(import, "the GPUs");
    drop_device_list(import);
    env_setf(&import->marks, "step-gpus", "%d", import->script ? 0 : gpus);
    if (unbound && (import->script || tasks == 0 || gpus == 0)) {
        request_gpus(import);
        return;
    }
    if (bind && env_matches(bind, NAMES("map_gpu:*", "mask_gpu:*"))) {
        srun_read_entries(bind, &lists);
    } else if (unbound) {
        strlist_addf(&lists, gpus > 1 ? "0-%d" : "0", gpus - 1);
    } else if (!bind && own > 0 && gpus > 0) {
        for (int task = 0; task < tasks; task++)
            strlist_addf(&lists, own > 1 ? "%d-%d" : "%d", task * own, (task + 1) * own - 1);
    } else {
        give_nearest(import, tasks, gpus, own);
    }
    for (int stated = lists.count; stated > 0 && lists.count < tasks && lists.count < 1024;)
        strlist_add(&lists, lists.items[lists.count - stated]);
    if (lists.count > 0)
        import_set_lists(import, GPU_LISTS, &lists);
    import_set(import, "placement.gpu_mask", "rank");
    if (import_mark(import, "gpu-type"))
        request_gpus(import);
}

void srun_share_gpus(struct import *import)
{
    int own = import_count(import, "gpus-per-task");
    drop_device_list(import);
    env_setf(&import->marks, "gpus-per-node", "%d", own > 0 ? own : srun_gpus_per_host(import));
    request_gpus(import);
}
