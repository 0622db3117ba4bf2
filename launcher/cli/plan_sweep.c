#include "cli/plan_sweep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/planned_hosts.h"
#include "inspect/format.h"
#include "run/prepare/job_setup.h"
#include "sweep/checks.h"
#include "sweep/pool.h"
#include "sweep/queue.h"
#include "sweep/run_sweep.h"
#include "util/hostlist.h"
#include "util/text.h"

enum { ROWS_AT_A_TIME = 1000 };

/* How many variants the sweep would start at first, on hosts that it has to itself. */
static int count_at_once(struct queue *queue, const struct sweep *sweep)
{
    for (int variant = 0; variant < sweep->count; variant++)
        queue_add(queue, variant);
    SCOPED(queue_round) round = queue_round_begin(queue, &(struct claims){0}, true);
    int count = 0, most = sweep->shapes->job->at_once;
    for (struct placed_variant *placed;
         (!most || count < most) && (placed = queue_round_place(&round)); count++)
        placed_variant_destroy(placed);
    return count;
}

/* A long table is printed in parts, so that it is never in memory whole. */
static void print_table(const struct sweep *sweep, const struct queue *queue)
{
    for (int first = 0; first < sweep->count; first += ROWS_AT_A_TIME) {
        SCOPED(strlist) cells = {0};
        table_add_headings(&cells, sweep);
        STRLIST_ADD(&cells, "RANKS", "HOSTS", "CPUS", "GPUS");
        int width = cells.count;
        for (int variant = first; variant < sweep->count && variant < first + ROWS_AT_A_TIME;
             variant++) {
            struct variant_size size = queue_size_of(queue, sweep->shape_of[variant]);
            table_add_values(&cells, sweep, variant);
            int numbers[] = {size.ranks, size.hosts, size.cpus, size.gpus};
            for (size_t i = 0; i < LENGTH_OF(numbers); i++)
                strlist_addf(&cells, "%d", numbers[i]);
        }
        SCOPED(buffer) text = {0};
        format_table(&text, &cells, width);
        fputs(first == 0 ? text.data : strchr(text.data, '\n') + 1, stdout);
    }
}

static void print_json(const struct sweep *sweep, const struct queue *queue, int at_once)
{
    printf("{\"at_once\": %d, \"variants\": [", at_once);
    for (int variant = 0; variant < sweep->count; variant++) {
        struct variant_size size = queue_size_of(queue, sweep->shape_of[variant]);
        SCOPED(buffer) values = {0};
        format_json(&values, table_json_of_values(sweep, variant), 0);
        printf(
            "%s\n  {\"variant\": %d, \"values\": %s, \"ranks\": %d, \"hosts\": %d, \"cpus\": %d, "
            "\"gpus\": %d}",
            variant ? "," : "", variant, values.data, size.ranks, size.hosts, size.cpus, size.gpus);
    }
    puts("\n]}");
}

static int check_flags(const struct invocation *invocation, bool *json, struct error *error)
{
    const char *format = invocation_flag(invocation, "format");
    int known = (format != NULL) + (invocation_flag(invocation, "topology") != NULL);
    *json = format && strcasecmp(format, "json") == 0;
    if (invocation->flags.count == known && (!format || *json || strcasecmp(format, "table") == 0))
        return 0;
    return fail(error, EXIT_USAGE,
                "the plan of a sweep is a list of its variants, as a table or as JSON\n"
                "  for the layout of one job, add --set sweep=none");
}

int plan_sweep(const struct invocation *invocation, struct error *error)
{
    const struct sweep *sweep = invocation->sweep;
    const char *topology = invocation_flag(invocation, "topology");
    bool json;
    if (check_flags(invocation, &json, error) < 0 || sweep_check(sweep, error) < 0)
        return -1;
    if (!topology && sweep_has_one_setup(sweep) &&
        job_setup_apply_for_report(invocation->job, error) < 0)
        return -1;
    AUTO(job) *job = pool_job_create(sweep, error);
    if (!job)
        return -1;
    job->nodes = topology && job->hosts.count == 0 ? invocation->job->batch.nodes : 0;
    SCOPED(strlist) env = strlist_copy(environ);
    AUTO(inventory) *pool = find_inventory(job, topology, &env, error);
    if (!pool)
        return -1;
    FOR_EACH (machine, pool->machines, pool->machine_count)
        pool_settle_machine(machine, sweep);
    AUTO(queue) *queue = queue_create(sweep, pool, false);
    queue_measure(queue, false);
    int at_once = count_at_once(queue, sweep);
    int misfit = queue_take_misfit(queue, error);
    if (misfit >= 0) {
        AUTO_FREE char *values = sweep_describe_variant(sweep, misfit);
        return error_append(error, "\n  in variant %d: %.300s", misfit, values);
    }
    if (json) {
        print_json(sweep, queue, at_once);
        return 0;
    }
    print_table(sweep, queue);
    SCOPED(strlist) names = host_set_names(&job->hosts, job->hosts.count);
    AUTO_FREE char *hosts = hostlist_compress(&names);
    printf("\n%d variant%s; %d fit%s at once on %s%s\n", sweep->count, plural(sweep->count),
           at_once, at_once == 1 ? "s" : "", hosts,
           sweep->shape_count > 1 && at_once < sweep->count ? ", starting with the largest" : "");
    return 0;
}
