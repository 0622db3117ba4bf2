/* dlaunch init: writes a first job file, for the machine or cluster that it finds itself on. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "batch/queue.h"
#include "cli/command.h"
#include "hardware/bitmap.h"
#include "hardware/discovery.h"
#include "schedulers/scheduler.h"
#include "spec/spelling.h"
#include "util/file.h"
#include "util/text.h"

#define DEFAULT_FILE "job.yaml"

static const struct kind {
    const char *name;
    const char *purpose;
    const char *command;
    const char *more; /* lines of its own */
    bool trains;      /* it takes a rank a GPU, where there are any */
} kinds[] = {
    {"", "Each rank runs the command, with RANK, WORLD_SIZE and LOCAL_RANK set.",
     "echo rank $RANK of $WORLD_SIZE on $(uname -n)", "", false},
    {"pytorch", "PyTorch. The script is the same as for torchrun.", "python train.py", "", true},
    {"mpi", "An MPI program. dlaunch picks the launcher that suits its library.", "./solver", "",
     false},
    {"tensorflow", "TensorFlow's MultiWorkerMirroredStrategy. Every rank is a worker in TF_CONFIG.",
     "python train.py", "", true},
    {"jax", "JAX. Call jax.distributed.initialize() with no arguments.", "python train.py",
     "frameworks: [jax]\n", true},
};

struct surroundings {
    const struct scheduler *scheduler; /* of the allocation that this runs in, or to submit to */
    bool in_allocation;
    int cores, gpus; /* of this host */
};

static int look_around(struct surroundings *here, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    SCOPED(discovery) found = {0};
    if (discover_this_host(&found, true, &env, error) < 0)
        return -1;
    AUTO_BITMAP pus = hardware_pus_of(found.hardware, found.allowed_cpus);
    AUTO_BITMAP cores = hardware_objects_of(found.hardware, pus, OBJECT_CORE);
    here->cores = hwloc_bitmap_weight(cores);
    here->gpus = hwloc_bitmap_weight(found.allowed_gpus);

    struct error none_installed;
    const struct batch_system *batch = batch_queue_find(NULL, &env, &none_installed);
    for (const struct scheduler *const *each = schedulers; *each && !here->in_allocation; each++) {
        here->in_allocation = *each == scheduler_present(&env);
        if (here->in_allocation || (batch && (*each)->batch == batch))
            here->scheduler = *each;
    }
    return 0;
}

static bool submits(const struct surroundings *here)
{
    return here->scheduler && !here->in_allocation;
}

static void add_line(struct buffer *out, const char *setting, const char *comment)
{
    buffer_printf(out, "%-27s # %s\n", setting, comment);
}

static void add_size(struct buffer *out, const struct kind *kind, const struct surroundings *here)
{
    bool by_gpus = kind->trains && here->gpus;
    AUTO_FREE char *ranks = xasprintf("ranks: %d", MIN(here->cores, 2));
    AUTO_FREE char *cores =
        xasprintf("this machine has %d core%s", here->cores, plural(here->cores));
    if (here->in_allocation) {
        add_line(out, "# ranks_per_node: 2", "otherwise the allocation decides");
    } else if (here->scheduler) {
        add_line(out, "nodes: 2", "how many hosts to ask for");
        add_line(out, by_gpus ? "# ranks_per_node: 2" : "ranks_per_node: 2",
                 kind->trains ? "without it, a job with GPUs gets a rank for each"
                              : "how many ranks each host gets");
    } else {
        add_line(out, by_gpus ? "# ranks: 2" : ranks,
                 by_gpus ? "otherwise a rank for each GPU" : cores);
        add_line(out, "# hosts: node[1-2]", "other machines, reached by ssh");
    }
}

static void add_placement(struct buffer *out, const struct kind *kind,
                          const struct surroundings *here)
{
    AUTO_FREE char *gpus = xasprintf("this machine has %d", here->gpus);
    bool by_gpus = kind->trains && here->gpus;
    buffer_add_text(out, by_gpus ? "placement:\n" : "# placement:\n");
    if (!kind->trains)
        add_line(out, "#   cpus_per_rank: 4", "cores, and OpenMP threads, for each rank");
    add_line(out, by_gpus ? "  gpus_per_rank: 1" : "#   gpus_per_rank: 1",
             here->gpus ? gpus : "for hosts that have GPUs; this one has none");
    /* TensorFlow takes the memory of every GPU that it sees. */
    if (strcmp(kind->name, "tensorflow") == 0)
        add_line(out, by_gpus ? "  gpu_mask: rank" : "#   gpu_mask: rank",
                 "each worker sees only its own");
}

static void write_job(struct buffer *out, const struct kind *kind, const struct surroundings *here)
{
    buffer_printf(out,
                  "# %s\n# `dlaunch help keys` lists what else a job can say.\ncommand: %s\n%s",
                  kind->purpose, kind->command, kind->more);
    add_size(out, kind, here);
    add_placement(out, kind, here);
    if (!submits(here))
        return;
    add_line(out, "# setup: module load NAME", "run before the job starts");
    AUTO_FREE char *system = xasprintf("what to ask %s for", here->scheduler->title);
    add_line(out, "batch:", system);
    buffer_add_text(out, "  time: 30m\n  # queue: NAME\n  # account: NAME\n");
}

static const struct kind *find_kind(const struct strlist *words, struct error *error)
{
    struct guess guess = {.typed = words->count ? words->items[0] : ""};
    for (size_t i = 0; words->count <= 1 && i < LENGTH_OF(kinds); i++) {
        if (spelled_alike(guess.typed, kinds[i].name))
            return &kinds[i];
        guess_consider(&guess, kinds[i].name);
    }
    AUTO_FREE char *typed = strlist_join(words, " ");
    AUTO_FREE char *meant = guess_phrase(&guess);
    fail(error, EXIT_USAGE,
         "init has no job of the kind \"%.80s\"%s\n"
         "  give pytorch, mpi, tensorflow, jax or nothing; --output names the file",
         typed, meant);
    return NULL;
}

static int create_file(const char *path, const struct buffer *text, struct error *error)
{
    if (file_create(path, 0666, buffer_text(text), error) == 0)
        return 0;
    if (error->system_error == EEXIST)
        return fail(error, EXIT_USAGE, "%s exists already\n  name another file with --output",
                    path);
    error->exit_code = EXIT_USAGE;
    return -1;
}

static int init(const struct invocation *invocation, struct error *error)
{
    const struct kind *kind = find_kind(&invocation->words, error);
    struct surroundings here = {0};
    if (!kind || look_around(&here, error) < 0)
        return -1;
    SCOPED(buffer) text = {0};
    write_job(&text, kind, &here);
    const char *path = invocation_flag(invocation, "output");
    path = path ? path : DEFAULT_FILE;
    if (create_file(path, &text, error) < 0)
        return -1;
    AUTO_FREE char *quoted = shell_quote(path);
    printf("Wrote %s. Put your own command in it, then run:\n  dlaunch %s %s\n", path,
           submits(&here) ? "submit" : "run", quoted);
    if (kind->trains && !here.gpus && here.scheduler)
        printf("The job asks for no GPUs, as this host has none. To use the cluster's GPUs, "
               "uncomment the placement lines.\n");
    return 0;
}

const struct command init_command = {
    .name = "init",
    .synopsis = "[pytorch|mpi|tensorflow|jax] [--output FILE]",
    .summary = "Write a first job file for this machine or cluster.",
    .details =
        "Looks at this host's cores and GPUs, and for a batch system. It overwrites nothing.",
    .operands = TAKES_WORDS,
    .flags =
        (const struct flag[]){
            {"output", "FILE", "The file to write, in place of " DEFAULT_FILE "."}, {0}},
    .run = init,
};
