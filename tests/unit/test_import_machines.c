/* Every importer, on seeded lines and on machines of every shape. Most of the checking is the
 * sanitizers' work. DLAUNCH_TEST_FULL=1 draws more cases, and IMPORT_SEED other ones.
 * IMPORT_VERBOSE=1 prints each case before it is tried. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "importers/forecast.h"
#include "spec/load.h"
#include "util/buffer.h"
#include "util/text.h"

#include "layout_fixture.h"

/* In a pattern, {a|b} is one of a and b, and # is a small count. */
#define OBJECT "{socket|socket|numa|numa|core|hwthread|l3cache|l2cache|l1cache}"
#define PROGRAMS "{-n # x|-n # x|-n # x|x|-n # x : -n # y}"
#define HYDRA_HOSTS "{|-hosts a,b|-hosts a,b -ppn #|-ppn #|-hosts a:#,b,a:#}"
#define OPEN_MPI                                                                                   \
    "{|-H a:#,b:#|-H a:8,localhost:8} {||--oversubscribe|--use-hwthread-cpus} "                    \
    "{|--map-by {node|slot|seq|" OBJECT "|" OBJECT "|ppr:#:" OBJECT "|ppr:2:socket|ppr:#:node}"    \
    "{||||:pe=#|:span}} {|--bind-to {none|" OBJECT "|" OBJECT "{|:overload-allowed}}} "            \
    "{||||--rank-by {node|slot|core|" OBJECT "}} " PROGRAMS

static const struct {
    const char *dialect, *pattern;
    int weight;
} forms[] = {
    {"openmpi4", OPEN_MPI, 8},
    {"openmpi5", OPEN_MPI, 1},
    {"mpich",
     HYDRA_HOSTS " {|-bind-to user:0,#+1|-bind-to " OBJECT "{|:#}|-bind-to " OBJECT "} "
                 "{|-map-by " OBJECT "{|:#}} " PROGRAMS,
     4},
    {"intelmpi",
     HYDRA_HOSTS " {|-genv I_MPI_PIN_DOMAIN {socket|numa|cache3|core|node|auto|omp|#|#:compact}} "
                 "{|-genv OMP_NUM_THREADS #} {||||-genv I_MPI_PIN_ORDER {bunch|scatter}} " PROGRAMS,
     4},
    {"srun",
     "{|-N#|-N2|-w a,b} {|-n#|--ntasks-per-node=#} {|-c#} {|--exclusive|--exact|-O} "
     "{||--hint=nomultithread} {||-m {block|cyclic|plane=#|arbitrary|*:block|*:fcyclic}} "
     "{|--cpu-bind={none|cores|threads|sockets|map_cpu:0,#|mask_cpu:0x#,1}} {x|x|x|torchrun x}",
     4},
    {"pals", "{|--ppn #} {|-d #} {|--cpu-bind {none|depth|list:0:#|mask:0x#}} " PROGRAMS, 1},
    {"torchrun", "{|--nnodes {#|1:#}} {|--nproc-per-node {#|gpu|cpu}} x", 1},
    {"deepspeed", "{|--num_gpus #} {|--include localhost:0,#|--exclude localhost:#} x", 1},
    {"horovodrun", "-np # {|-H a:#,b:#} x", 1},
    {"accelerate", "{|--num_processes #} {|--num_machines #} {|--multi_gpu|--cpu} x", 1},
};

#define DOMAINS "{||[numa] |[numa] |[numa] |[numa] [numa] }"
#define FEW "{1|1|2|2|3}"

/* Any level may be missing, and NUMA domains may lie above or below packages and caches. */
static const char machine_pattern[] =
    "{|||group:2 [numa] }{package:{1|2|2|2|3|4} " DOMAINS "|package:2 |}{||group:" FEW " [numa] }"
    "{|l3:" FEW " {|||[numa] }}{|||l2:" FEW " {|l1:1 }}{core:{1|2|3|4|5} |core:4 |}pu:{1|1|2|2|3}";

static unsigned short generator[3];
static char machine_file[] = "/tmp/dlaunch-machine.XXXXXX";

static int below(int bound)
{
    return (int)(nrand48(generator) % bound);
}

/* The "|" or "}" that ends the alternative which starts at `pattern`. */
static const char *end_of_alternative(const char *pattern)
{
    for (int depth = 0; depth > 0 || !strchr("|}", *pattern); pattern++)
        depth += (*pattern == '{') - (*pattern == '}');
    return pattern;
}

static void draw(struct buffer *out, const char *pattern)
{
    for (; !strchr("|}", *pattern); pattern++) {
        if (*pattern == '#') {
            buffer_printf(out, "%d", 1 + below(below(4) ? 4 : 17));
        } else if (*pattern == '{') {
            const char *chosen = NULL;
            for (int seen = 1; *pattern != '}'; pattern = end_of_alternative(pattern + 1), seen++)
                chosen = below(seen) == 0 ? pattern + 1 : chosen;
            draw(out, chosen);
        } else {
            buffer_add(out, pattern, 1);
        }
    }
}

/* Any option of the dialect's table, with values that may not suit it. */
static void draw_option(struct buffer *out, const struct import_option *options)
{
    int count = 1;
    while (options[count].names)
        count++;
    const struct import_option *option = &options[below(count)];
    int length = (int)strcspn(option->names, " ");
    buffer_printf(out, "%s%.*s ", length > 1 ? "--" : "-", length, option->names);
    for (int i = 0; i < option->arity; i++)
        draw(out, "{#|#|0|-1|0-#|#,#|a:#|:|core|gpu:#|99999999999} ");
}

/* Removes some CPUs, and one cache's own level, which no synthetic description can say. */
static void write_uneven_machine(const char *description)
{
    hwloc_topology_t topology;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, description), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    AUTO_BITMAP kept = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    int count = hwloc_bitmap_weight(kept), first = 1 + below(count);
    if (below(3) > 0)
        hwloc_bitmap_clr_range(kept, (unsigned)first, first + below(4));
    assert_int_equal(hwloc_topology_restrict(topology, kept, 0), 0);
    char *xml;
    int length;
    assert_int_equal(hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0), 0);
    const char *cache = strstr(xml, below(2) ? "L3Cache" : "L2Cache");
    FILE *file = fopen(machine_file, "w");
    assert_non_null(file);
    if (cache)
        fprintf(file, "%.*sGroup%s", (int)(cache - xml), xml, cache + strlen("L3Cache"));
    else
        fputs(xml, file);
    fclose(file);
    hwloc_free_xmlbuffer(topology, xml);
    hwloc_topology_destroy(topology);
}

static const struct dialect *dialect_named(const char *name)
{
    const struct dialect *const *dialect = dialects;
    while (strcmp((*dialect)->name, name) != 0)
        dialect++;
    return *dialect;
}

/* The job file, or NULL for a line that cannot be read. The caller frees it. */
static char *import_line(const char *dialect, const char *line, const char *machine, bool *in_doubt)
{
    struct error error;
    SCOPED(strlist) words = strlist_of_pieces(line, " ");
    SCOPED(import) import = {0};
    import_start(&import, dialect_named(dialect), NULL);
    if (import_read(&import, &(struct strlist){0}, words.items, &error) < 0)
        return NULL;
    if (import_make_exact(&import, machine, &error) < 0)
        fail_msg("%s", error.text);
    *in_doubt = import.in_doubt;
    return import_to_yaml(&import, &error);
}

/* Returns whether the line was imported without a doubt. */
static bool try_case(const char *dialect, const char *pattern)
{
    SCOPED(buffer) machine = {0};
    SCOPED(buffer) line = {0};
    draw(&machine, machine_pattern);
    bool uneven = below(5) == 0, in_doubt = true;
    if (uneven)
        write_uneven_machine(machine.data);
    if (below(5) == 0)
        draw_option(&line, dialect_named(dialect)->options);
    draw(&line, pattern);
    if (getenv("IMPORT_VERBOSE"))
        fprintf(stderr, "%s %s on %s%s\n", dialect, line.data, uneven ? "uneven " : "",
                machine.data);
    /* Without --topology, the machine is the one that import runs on. */
    const char *topology = uneven ? machine_file : machine.data;
    const char *variable = uneven ? "HWLOC_XMLFILE" : "HWLOC_SYNTHETIC";
    setenv(variable, topology, 1);
    AUTO_FREE char *yaml = import_line(dialect, line.data, below(5) ? topology : NULL, &in_doubt);
    unsetenv(variable);
    struct error error;
    AUTO(job) *job = in_doubt ? NULL : job_from_yaml(yaml, &error);
    if (!in_doubt && !job)
        fail_msg("%s %s on %s: %s", dialect, line.data, machine.data, error.text);
    return !in_doubt;
}

TEST(any_line_on_any_machine_gives_a_job_that_loads_or_a_doubt)
{
    const char *full = getenv("DLAUNCH_TEST_FULL"), *seed = getenv("IMPORT_SEED");
    int rounds = full && strcmp(full, "1") == 0 ? 500 : 15;
    generator[1] = (unsigned short)(seed ? strtoul(seed, NULL, 10) : 1);
    FOR_EACH (form, forms, LENGTH_OF(forms)) {
        int certain = 0;
        for (int i = 0; i < rounds * form->weight; i++)
            certain += try_case(form->dialect, form->pattern);
        assert_true(certain > 0);
    }
}

/* Chance seldom draws these pairs on a machine where the second object is the larger. */
TEST(any_level_may_be_mapped_to_and_any_other_bound_to)
{
    const char *const *levels = NAMES("socket", "numa", "l3cache", "core");
    const char *const *machines =
        NAMES("package:2 l3:2 core:2 pu:1", "package:1 l3:2 numa:2 core:2 pu:1",
              "l3:2 [numa] package:2 core:1 pu:2", "package:3 numa:2 l3:1 pu:1");
    for (const char *const *machine = machines; *machine; machine++) {
        for (int pair = 0; pair < 4 * 4; pair++) {
            AUTO_FREE char *line =
                xasprintf("-n 4 --map-by %s --bind-to %s x", levels[pair / 4], levels[pair % 4]);
            for (const char *const *name = NAMES("openmpi4", "mpich"); *name; name++) {
                bool in_doubt = true;
                free(import_line(*name, line, *machine, &in_doubt));
                assert_false(in_doubt);
            }
        }
    }
}

TEST(a_sequence_may_be_ranked_by_core)
{
    bool in_doubt = true;
    free(import_line("openmpi4", "-H a,b --map-by seq --rank-by core --bind-to core x",
                     "core:2 pu:1", &in_doubt));
    assert_false(in_doubt);
}

/* The CPUs are those that Open MPI 4.1.4 gave on such a machine. */
TEST(packages_that_share_a_numa_domain_are_each_bound_to)
{
    bool in_doubt = true;
    AUTO_FREE char *yaml = import_line("openmpi4", "-H a:4 -n 4 --map-by numa --bind-to socket x",
                                       "package:2 core:4 pu:1", &in_doubt);
    assert_false(in_doubt);
    assert_contains(yaml, "cpus: [0-3, 4-7, 0-3, 4-7]");
    AUTO_FREE char *unbound = import_line("openmpi4", "-H a:4,b:4 -n 8 --map-by ppr:2:socket x",
                                          "package:2 core:2 pu:1", &in_doubt);
    assert_false(in_doubt);
    assert_contains(unbound, "cpus: [none, none, none, none]");
}

int main(void)
{
    close(mkstemp(machine_file));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packages_that_share_a_numa_domain_are_each_bound_to),
        cmocka_unit_test(any_level_may_be_mapped_to_and_any_other_bound_to),
        cmocka_unit_test(a_sequence_may_be_ranked_by_core),
        cmocka_unit_test(any_line_on_any_machine_gives_a_job_that_loads_or_a_doubt),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(machine_file);
    return failures;
}
