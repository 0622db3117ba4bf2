/* What srun's table of options shares with sbatch's, and with its forecast. */
#pragma once

#include "importers/forecast.h"

extern const struct import_option srun_options[];

/* An `apply` for --time. */
void srun_set_time(struct import *import, char *const *arguments);

/* What the line, and the site's slurm.conf if it can be read, say about placement. */
struct srun_request {
    int plane; /* tasks are dealt to the hosts so many at a time; 0 for one block each */
    enum srun_spread { SPREAD_NOTHING, SPREAD_TASKS, SPREAD_THREADS } spread; /* over packages */
    enum srun_spread picking; /* the same for the cores that the step is given */
    bool binds;
    enum object_type level; /* of --cpu-bind; OBJECT_TYPE_COUNT if srun is to choose */
    int cpus;               /* -c, or 0 */
    bool one_thread;        /* of each core */
    bool exact;
};

struct srun_request srun_read_request(const struct import *import);

/* The mark "cpu-bind" or "gpu-bind", less the word that says how loud it is; or NULL. */
const char *srun_binding(const struct import *import, const char *mark);

/* The entries of map_cpu:, mask_gpu: and their kin, as lists, with 0*2 written out. */
void srun_read_entries(const char *text, struct strlist *lists);

bool srun_has_gpus(const struct import *import);

/* 0 when the line does not tell. */
int srun_gpus_per_host(const struct import *import);
void srun_place_gpus(struct import *import);

/* For a launcher that srun starts on each host, whose ranks all see the GPUs there. */
void srun_share_gpus(struct import *import);

void srun_forecast(const struct import *import, struct forecast *forecast);
