/* Horovod's horovodrun, which has mpirun fill the hosts' slots with unbound ranks. */
#include "importers/importer.h"
#include "util/text.h"

static void set_fusion_threshold(struct import *import, char *const *arguments)
{
    int megabytes;
    if (!text_to_int(arguments[0], 0, INT_MAX, &megabytes)) {
        import_refuse(import, "it is not a whole number");
        return;
    }
    AUTO_FREE char *bytes = xasprintf("%lld", (long long)megabytes << 20);
    import_put_variable(import, true, "HOROVOD_FUSION_THRESHOLD", bytes);
}

static const struct import_option options[] = {
    {"np num-proc", 1, .key = "ranks"},
    {"H hosts", 1, .apply = import_add_hosts},
    {"hostfile", 1, .key = "hostfile"},
    {"start-timeout", 1, .key = "start_timeout"},
    {"network-interface network-interfaces", 1, .key = "network.interface"},
    {"output-filename", 1, .key = "output.dir"},
    {"prefix-timestamp prefix-output-with-timestamp", .key = "output.timestamps", .value = "true"},

    {"fusion-threshold-mb", 1, .apply = set_fusion_threshold},
    {"cycle-time-ms", 1, .variable = "HOROVOD_CYCLE_TIME"},
    {"cache-capacity", 1, .variable = "HOROVOD_CACHE_CAPACITY"},
    {"hierarchical-allreduce", .variable = "HOROVOD_HIERARCHICAL_ALLREDUCE", .value = "1"},
    {"hierarchical-allgather", .variable = "HOROVOD_HIERARCHICAL_ALLGATHER", .value = "1"},
    {"autotune", .variable = "HOROVOD_AUTOTUNE", .value = "1"},
    {"autotune-log-file", 1, .variable = "HOROVOD_AUTOTUNE_LOG"},
    {"timeline-filename", 1, .variable = "HOROVOD_TIMELINE"},
    {"timeline-mark-cycles", .variable = "HOROVOD_TIMELINE_MARK_CYCLES", .value = "1"},
    {"no-stall-check", .variable = "HOROVOD_STALL_CHECK_DISABLE", .value = "1"},
    {"mpi-threads-disable", .variable = "HOROVOD_MPI_THREADS_DISABLE", .value = "1"},
    {"num-nccl-streams", 1, .variable = "HOROVOD_NUM_NCCL_STREAMS"},
    {"log-level", 1, .variable = "HOROVOD_LOG_LEVEL"},
    {"tcp", .variable = "NCCL_IB_DISABLE", .value = "1"},

    {.names = "mpi verbose disable-cache stall-check"},
    {"gloo", .refusal = "under dlaunch, Horovod needs its MPI controller"},
    {"jsrun", .doubt = NOT_MODELLED},
    {"binding-args mpi-args", 1, .doubt = "import the mpirun line that --verbose shows"},
    {"min-np min-num-proc max-np max-num-proc slots-per-host host-discovery-script elastic-timeout "
     "reset-limit",
     1, .doubt = "a job's hosts are fixed; see min_nodes and spares"},
    {"p ssh-port i ssh-identity-file", 1, .refusal = "set it in ~/.ssh/config"},
    {"config-file autotune-* stall-check-* thread-affinity gloo-timeout-seconds", 1,
     .refusal = "set its HOROVOD_ variable under env"},
    {"no-* torus-allreduce log-with*", .refusal = "set its HOROVOD_ variable under env"},
    {0},
};

static void finish(struct import *import)
{
    if (!import_get(import, "hosts") && !import_get(import, "hostfile") &&
        import_rank_count(import) > 0)
        import_setf(import, "hosts", "localhost:%d", import_rank_count(import));
    import_set(import, MAP_BY, "slot");
    import_set(import, BIND_TO, "none");
    import_set(import, "output.tag", "true");
}

const struct dialect horovodrun_dialect = {
    .name = "horovodrun",
    .title = "horovodrun",
    .invocations = NAMES("horovodrun"),
    .style = STYLE_ARGPARSE,
    .options = options,
    .finish = finish,
};
