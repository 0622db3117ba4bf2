#include "watch/footprint.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/clock.h"

enum { KIB = 1024, LEAST_RECOUNTED = 16 << 20 };

/* The kernel walks all of a process's pages to say which are its own. So that is asked again only
 * after this many times as long as it took, for each process that has to be asked. */
static const double REST_FACTOR = 1000;

/* A process that has been forked, such as a data loader's worker. */
struct known_copy {
    pid_t pid;
    double inherited; /* the anonymous bytes that it still shares with other processes */
    double next_count_at;
    uint64_t page_faults; /* when it was counted */
};

/* A write to an inherited page makes a copy of it, which shows only as a page fault. The faults
 * that force an early count have cost the program far more than that count will. */
static bool is_current(const struct known_copy *copy, const struct process *process)
{
    double written =
        (double)(process->page_faults - copy->page_faults) * (double)sysconf(_SC_PAGESIZE);
    bool may_have_copied = copy->inherited > LEAST_RECOUNTED && written > copy->inherited / 4;
    return clock_now() < copy->next_count_at && !may_have_copied;
}

static struct known_copy examine_copy(const struct footprint *before, const struct process *process,
                                      double anonymous)
{
    FOR_EACH (copy, before->copies, before->copy_count)
        if (copy->pid == process->pid && is_current(copy, process))
            return *copy;
    /* After vfork() a process has its parent's very memory, which would all seem to be its own. */
    if (proc_read(process->parent).resident_pages == process->resident_pages)
        return (struct known_copy){process->pid, anonymous, 0, 0};
    double began = clock_now();
    SCOPED(buffer) pages = proc_read_file(process->pid, "smaps_rollup");
    double rest = (clock_now() - began) * REST_FACTOR * (before->copy_count + 1);
    double inherited =
        pages.length ? KIB * (proc_field(&pages, "Anonymous") - proc_field(&pages, "Private_Dirty"))
                     : anonymous;
    return (struct known_copy){process->pid, fmax(0, inherited), began + rest,
                               process->page_faults};
}

/* The processes of one rank mostly map the same libraries and the same shared memory, so those
 * count as in the process that has most of them. */
void footprint_look(struct footprint *footprint, const struct process *processes, int count,
                    struct reading *reading)
{
    struct footprint now = {0};
    double private = 0, shared = 0, files = 0, highest = 0;
    FOR_EACH (process, processes, count) {
        SCOPED(buffer) status = proc_read_file(process->pid, "status");
        double anonymous = KIB * proc_field(&status, "RssAnon");
        if (process->is_copy) {
            struct known_copy copy = examine_copy(footprint, process, anonymous);
            *ARRAY_ADD(now.copies, now.copy_count) = copy;
            anonymous = fmax(0, anonymous - copy.inherited);
        }
        private += anonymous;
        shared = fmax(shared, KIB * proc_field(&status, "RssShmem"));
        files = fmax(files, KIB * proc_field(&status, "RssFile"));
        highest = fmax(highest, KIB * proc_field(&status, "VmHWM"));
    }
    footprint_clear(footprint);
    *footprint = now;
    /* A program that is exiting has given its memory back already. */
    if (private == 0)
        return;
    float *figures = reading->figures;
    figures[FIGURE_PRIVATE_MEMORY] = (float)private;
    figures[FIGURE_SHARED_MEMORY] = (float)shared;
    figures[FIGURE_MAPPED_FILES] = fmaxf(figures[FIGURE_MAPPED_FILES], (float)files);
    figures[FIGURE_PEAK_MEMORY] =
        fmaxf(figures[FIGURE_PEAK_MEMORY], (float)fmax(highest, private + shared + files));
}

void footprint_clear(struct footprint *footprint)
{
    free(footprint->copies);
}
