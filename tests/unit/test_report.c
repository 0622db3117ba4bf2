/* The report's judgement, on made-up readings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/document.h"
#include "report/findings.h"
#include "report/render.h"
#include "util/buffer.h"
#include "watch/address_map.h"

#include "text_asserts.h"

static const float MIB = 1 << 20, GIB = 1 << 30;
enum { SECONDS = 100 };

static void set_memory(struct host_usage *host, double bytes)
{
    timeline_note(&host->figures.timeline, 0, SECONDS, (struct timeline_slot){.memory = bytes});
}

/* An MPI job in which each rank keeps its cores busy. */
static struct job_usage *healthy_job(int hosts, int ranks_per_host, int cores)
{
    struct job_usage *usage = job_usage_create(hosts * ranks_per_host, hosts);
    AUTO_FREE int *ranks = xcalloc((size_t)ranks_per_host, sizeof(int));
    usage->has_succeeded = true;
    SCOPED(strlist) cpus = {0};
    for (int i = 0; i < ranks_per_host; i++)
        strlist_addf(&cpus, "%d-%d", i * cores, (i + 1) * cores - 1);
    for (int host = 0; host < hosts; host++) {
        usage->hosts[host] = (struct host_usage){xasprintf("node%d", host),
                                                 .figures.installed_memory = UINT64_C(64) << 30};
        set_memory(&usage->hosts[host], 100.0 * MIB * ranks_per_host);
        for (int i = 0; i < ranks_per_host; i++) {
            ranks[i] = host * ranks_per_host + i;
            usage->ranks[ranks[i]] = (struct rank_usage){
                .cpus = cpus.items[i],
                .host = host,
                .cores = cores,
                .reading = {.figures = {[FIGURE_SECONDS] = SECONDS,
                                        [FIGURE_WATCHED_SECONDS] = SECONDS,
                                        [FIGURE_CPU_SECONDS] = (float)(SECONDS * cores),
                                        [FIGURE_BUSY_SECONDS] = (float)(SECONDS * cores),
                                        [FIGURE_BUSY_THREADS] = (float)cores,
                                        [FIGURE_PEAK_MEMORY] = 100 * MIB,
                                        [FIGURE_PEER_WAIT] = 2,
                                        [FIGURE_PEER_SAMPLES] = 3000},
                            .traits = TRAIT_USES_MPI}};
        }
        job_usage_seat_host(usage, ranks, ranks_per_host);
    }
    return usage;
}

static float *figures(struct job_usage *usage, int rank)
{
    return usage->ranks[rank].reading.figures;
}

static void set_all(struct job_usage *usage, enum figure figure, float value)
{
    for (int rank = 0; rank < usage->rank_count; rank++)
        figures(usage, rank)[figure] = value;
}

static json_t *report_of(const struct job_usage *usage)
{
    SCOPED(measures) measures = measures_of(usage);
    return document_of(&measures, "<job> & co", "0123456789ab", false);
}

static char *rendered(const struct job_usage *usage,
                      void (*render)(FILE *out, const json_t *report))
{
    json_auto_t *report = report_of(usage);
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    render(out, report);
    fclose(out);
    return text;
}

/* `expected` has each finding as "KIND RANKS;". `words` must be in the text of the report. */
static void assert_findings(const struct job_usage *usage, const char *expected, const char *words)
{
    json_auto_t *report = report_of(usage);
    SCOPED(buffer) found = {0};
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(report, "findings"), index, finding)
        buffer_printf(&found, "%s %s;", report_text(finding, "kind"),
                      report_text(finding, "ranks"));
    assert_string_equal(buffer_text(&found), expected);
    AUTO_FREE char *text = rendered(usage, report_render_text);
    assert_contains(text, words);
}

static void alike_ranks_share_a_row(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(2, 4, 2);
    assert_findings(usage, "",
                    "\n0-7    node[0-1]  2      2.0   2        0%        2%        0%        100 "
                    "MiB  0 MiB  0 MiB\n\nNo findings.\n");
}

static void the_rank_that_waits_least_holds_up_the_job(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(2, 4, 1);
    set_all(usage, FIGURE_PEER_WAIT, 34);
    assert_findings(usage, "", "No findings");
    figures(usage, 5)[FIGURE_PEER_WAIT] = 0;
    assert_findings(
        usage, "slow_rank 5;",
        "dlaunch: rank 5 (node1) holds up the job: the other ranks wait in MPI 34% of the "
        "time, while it waits only 0%\n  divide the work more evenly; if other ranks are also slow "
        "on node1");
    figures(usage, 5)[FIGURE_CPU_SECONDS] = SECONDS / 10.0F;
    assert_findings(usage, "slow_rank 5;", "dlaunch stacks");
    for (int rank = 5; rank < usage->rank_count; rank++)
        usage->ranks[rank].role = rank;
    assert_findings(usage, "", "No findings");
}

/* Rank 0 waits in MPI 70% of the time, and rank 1 never. */
static struct job_usage *job_held_up(int threads, float waiters_cpu_seconds, float slow_cpu_seconds)
{
    struct job_usage *usage = healthy_job(1, 2, threads);
    figures(usage, 0)[FIGURE_PEER_WAIT] = 70;
    figures(usage, 1)[FIGURE_PEER_WAIT] = 0;
    figures(usage, 0)[FIGURE_CPU_SECONDS] = waiters_cpu_seconds;
    figures(usage, 1)[FIGURE_CPU_SECONDS] = slow_cpu_seconds;
    return usage;
}

static void a_slow_rank_that_sleeps_is_told_from_one_with_more_work(void **state)
{
    (void)state;
    static const char *const sleeps = "dlaunch stacks shows what the program waits for\n",
                             *const works = "  divide the work more evenly\n";
    AUTO(job_usage) *usage = job_held_up(1, 100, 30);
    assert_findings(usage, "slow_rank 1;", sleeps);
    usage->ranks[1].has_gpu = true;
    assert_findings(usage, "slow_rank 1;", "if that is the GPU, divide the work more evenly");

    AUTO(job_usage) *busy = job_held_up(1, 100, 100);
    assert_findings(busy, "slow_rank 1;", works);
    AUTO(job_usage) *threads_sleep = job_held_up(4, 70 + 4 * 30, 4 * 30);
    assert_findings(threads_sleep, "slow_rank 1;idle_cpus 0-1;", sleeps);
    AUTO(job_usage) *threads_work = job_held_up(4, 70 + 4 * 30, 4 * 100);
    assert_findings(threads_work, "slow_rank 1;idle_cpus 0;", works);

    /* Each sleeps half of the time. Rank 1 computes for the other half, and rank 0 for 30%. */
    AUTO(job_usage) *both_sleep = job_held_up(1, 50, 50);
    figures(both_sleep, 0)[FIGURE_PEER_WAIT] = 20;
    assert_findings(both_sleep, "slow_rank 1;", works);
}

static void the_first_line_says_that_a_rank_failed(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 2, 1);
    assert_findings(usage, "", "for 1 min 40 s\n");
    usage->has_succeeded = false;
    assert_findings(usage, "", "for 1 min 40 s; a rank failed or was stopped\n");
}

static void workers_do_not_hold_up_a_master_that_only_waits(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 4, 1);
    figures(usage, 0)[FIGURE_PEER_WAIT] = 99;
    assert_findings(usage, "", "No findings");
}

static void a_busy_rank_that_ends_long_after_the_others_holds_up_the_job(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 4, 1);
    figures(usage, 2)[FIGURE_SECONDS] = 3 * SECONDS;
    assert_findings(usage, "", "No findings");
    figures(usage, 2)[FIGURE_CPU_SECONDS] = 3 * SECONDS;
    assert_findings(usage, "slow_rank 2;",
                    "the other ranks were done after 1 min 40 s, but it took 5 min");
}

static void a_long_start_hides_no_slow_rank_and_one_delay_makes_none(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 2, 1);
    figures(usage, 0)[FIGURE_PEER_WAIT] = 9;
    figures(usage, 1)[FIGURE_PEER_WAIT] = 0;
    assert_findings(usage, "", "No findings");
    struct timeline *timeline = &usage->hosts[0].figures.timeline, before = *timeline;
    timeline_note(timeline, 0, 9, (struct timeline_slot){.peer_wait = 9});
    assert_findings(usage, "", "No findings");
    *timeline = before;
    timeline_note(timeline, 48, SECONDS, (struct timeline_slot){.peer_wait = 9});
    assert_findings(usage, "slow_rank 1;", "wait in MPI 9% of the time");
}

/* Each rank truly waits 30% of the time, and has 300 samples to show it. */
static void chance_singles_out_no_rank_of_a_large_job(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(64, 128, 1);
    unsigned short seed[3] = {1, 2, 3};
    set_all(usage, FIGURE_PEER_SAMPLES, 300);
    for (int rank = 0; rank < usage->rank_count; rank++) {
        int hits = 0;
        for (int sample = 0; sample < 300; sample++)
            hits += erand48(seed) < 0.3;
        figures(usage, rank)[FIGURE_PEER_WAIT] = (float)hits / 3;
    }
    assert_findings(usage, "", "No findings");
    figures(usage, 4000)[FIGURE_PEER_WAIT] = 10;
    assert_findings(usage, "slow_rank 4000;", "(node31)");
}

static void crowding_is_told_by_its_cause_and_not_as_slowness(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 4, 2);
    set_all(usage, FIGURE_PEER_WAIT, 50);
    float *crowded = figures(usage, 2);
    crowded[FIGURE_PEER_WAIT] = 0;
    crowded[FIGURE_CPU_SECONDS] = SECONDS;
    crowded[FIGURE_CPU_WAIT] = 50;
    assert_findings(usage, "crowded_cpus 2;", "waits for a CPU 50% of the time: another process");
    crowded[FIGURE_SELF_BOUND_WAIT] = SECONDS;
    crowded[FIGURE_SELF_BOUND_CPUS] = 1;
    assert_findings(usage, "crowded_cpus 2;", "2 busy threads are bound to 1 of the rank's 2 CPUs");
    crowded[FIGURE_SELF_BOUND_WAIT] = 0;
    crowded[FIGURE_OUTNUMBERED_WAIT] = SECONDS;
    crowded[FIGURE_BUSY_THREADS] = 4;
    assert_findings(usage, "crowded_cpus 2;",
                    "4 busy threads share 2 cores\n  raise placement.cpus_per_rank to 4");
}

static void idle_cores_are_named_only_where_more_threads_could_help(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 6, 8);
    set_all(usage, FIGURE_CPU_SECONDS, SECONDS);
    set_all(usage, FIGURE_BUSY_THREADS, 1);
    usage->ranks[2].has_gpu = true;
    usage->ranks[4].roams = true;
    figures(usage, 5)[FIGURE_CPU_SECONDS] = 1;
    assert_findings(usage, "idle_cpus 0-1,3;",
                    "each use 1.0 of their 8 cores, with 1 busy thread\n");
    assert_findings(usage, "idle_cpus 0-1,3;", "Not measured on node0: the use of GPUs");
    set_all(usage, FIGURE_WATCHED_SECONDS, 1);
    assert_findings(usage, "", "less than 2 s");
}

static void io_explains_a_slow_and_idle_rank(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 3, 2);
    set_all(usage, FIGURE_PEER_WAIT, 70);
    figures(usage, 0)[FIGURE_PEER_WAIT] = 0;
    figures(usage, 0)[FIGURE_IO_WAIT] = 70;
    figures(usage, 0)[FIGURE_CPU_SECONDS] = 60;
    assert_findings(usage, "io_wait 0;", "spends 70% of the time reading and writing");
}

static void memory_is_held_against_the_lowest_limit(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(2, 2, 1);
    figures(usage, 3)[FIGURE_PEAK_MEMORY] = 9 * GIB;
    set_memory(&usage->hosts[1], 9 * GIB);
    assert_findings(
        usage, "",
        "at most 9.0 GiB on node1, of 64.0 GiB installed (MEMORY below also counts libraries");
    usage->hosts[1].figures.cgroup_memory = UINT64_C(10) << 30;
    assert_findings(usage, "memory 3;",
                    "9.0 GiB of 10.0 GiB on one host\n  next time, ask for batch.memory: 13G");
}

static void a_request_is_too_large_only_if_no_host_needs_it(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(2, 2, 1);
    usage->hosts[0].requested_memory = usage->hosts[1].requested_memory = UINT64_C(32) << 30;
    assert_findings(usage, "memory 0-3;",
                    "needed at most 200 MiB\n  next time, ask for batch.memory: 400M");
    usage->has_succeeded = false;
    assert_findings(usage, "", "No findings");
    usage->has_succeeded = true;
    usage->hosts[1].figures.loose_memory = UINT64_C(16) << 30;
    assert_findings(usage, "", "No findings");
    usage->hosts[1].figures.loose_memory = 0;
    set_memory(&usage->hosts[1], 16 * GIB);
    assert_findings(usage, "", "No findings");
}

static void remote_pages_are_named(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 2, 1);
    figures(usage, 0)[FIGURE_REMOTE_MEMORY] = 0.1F;
    figures(usage, 1)[FIGURE_REMOTE_MEMORY] = 0.9F;
    assert_findings(usage, "remote_memory 1;", "90% of its memory in a different NUMA domain");
}

static void a_refused_measure_is_named_and_not_shown_as_zero(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(2, 1, 1);
    figures(usage, 0)[FIGURE_PEER_WAIT] = 50;
    figures(usage, 1)[FIGURE_PEER_WAIT] = 0;
    usage->ranks[1].reading.traits |= TRAIT_LACKS_PERF;
    assert_findings(usage, "", "Not measured on node1: waits in MPI");
}

static double growth_of(double (*megabytes_at)(int second), int seconds)
{
    struct timeline timeline = {0};
    for (int second = 1; second <= seconds; second++)
        timeline_note(&timeline, second - 1, second,
                      (struct timeline_slot){.memory = megabytes_at(second) * MIB});
    return timeline_memory_growth(&timeline) / MIB;
}

static double leaking(int second)
{
    return 500 + 2 * second;
}

static double loading_for_half_the_time(int second)
{
    return 2 * fmin(second, 500);
}

static double stepping_up_once(int second)
{
    return second < 700 ? 500 : 2000;
}

static void only_steady_growth_counts(void **state)
{
    (void)state;
    assert_true(fabs(growth_of(leaking, 1000) - 2) < 0.01);
    assert_true(growth_of(loading_for_half_the_time, 1000) == 0);
    assert_true(growth_of(stepping_up_once, 1000) == 0);
}

static double importing(int second)
{
    return 20 * fmin(second, 45);
}

static void a_start_is_no_leak_whenever_the_run_ends(void **state)
{
    (void)state;
    for (int seconds = 1; seconds < 200; seconds++)
        assert_true(growth_of(importing, seconds) == 0);
    AUTO(job_usage) *usage = healthy_job(1, 2, 1);
    figures(usage, 1)[FIGURE_MEMORY_GROWTH] = (float)growth_of(leaking, 60) * MIB;
    assert_findings(usage, "memory 1;", "grows steadily, by 120 MiB a minute");
}

static void peaks_at_different_times_do_not_add_up(void **state)
{
    (void)state;
    struct timeline early = {0}, late = {0};
    timeline_note(&early, 0, 1, (struct timeline_slot){.cpu_seconds = 1, .memory = 30});
    timeline_note(&late, 0, 50, (struct timeline_slot){.cpu_seconds = 50, .memory = 5});
    timeline_note(&late, 50, 60, (struct timeline_slot){.cpu_seconds = 10, .memory = 40});
    timeline_add(&early, late);
    assert_true(timeline_peak_memory(&early) == 40);
    assert_true(early.slots[0].cpu_seconds == 3 && early.slots[0].memory == 35);
}

static void a_huge_job_with_every_fault_takes_under_40_lines(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1024, 128, 2);
    set_all(usage, FIGURE_PEER_WAIT, 40);
    for (int rank = 0; rank < usage->rank_count; rank++) {
        float *its = figures(usage, rank);
        its[FIGURE_PEER_WAIT] *= rank % 101 != 0;
        its[FIGURE_CPU_WAIT] = rank % 7 == 1 ? SECONDS : 0;
        its[FIGURE_OUTNUMBERED_WAIT] = rank % 5 == 1 ? SECONDS : 0;
        its[FIGURE_SELF_BOUND_WAIT] = rank % 5 == 2 ? SECONDS : 0;
        usage->ranks[rank].sharers = rank % 5 == 3 ? 4 : 1;
        its[FIGURE_CPU_SECONDS] /= rank % 11 == 1 ? 2 : 1;
        its[FIGURE_IO_WAIT] = rank % 13 == 1 ? 60 : 0;
        its[FIGURE_MEMORY_GROWTH] = rank % 17 == 1 ? MIB : 0;
        its[FIGURE_REMOTE_MEMORY] = (float)(rank % 19 == 1);
        usage->ranks[rank].reading.traits |= rank % 1000 == 999 ? 0xff : 0;
    }
    usage->hosts[9].figures.cgroup_memory = UINT64_C(13) << 30;
    json_auto_t *report = report_of(usage);
    assert_int_equal(json_array_size(json_object_get(report, "findings")), 10);
    assert_int_equal(json_array_size(json_object_get(report, "missing")), 5);
    AUTO_FREE char *text = rendered(usage, report_render_text);
    int lines = 0;
    for (const char *letter = text; *letter; letter++)
        lines += *letter == '\n';
    assert_in_range(lines, 30, 39);
}

static void a_name_stays_text_in_the_picture(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 2, 2);
    AUTO_FREE char *picture = rendered(usage, report_render_svg);
    assert_contains(picture, "&#60;job&#62; &#38; co");
    assert_contains(picture, "<title>CPU 3: 100% busy</title>");
}

static void stated_threads_are_held_against_a_ranks_part_of_its_cpus(void **state)
{
    (void)state;
    AUTO(job_usage) *usage = healthy_job(1, 2, 4);
    usage->ranks[0].stated_threads = usage->ranks[1].stated_threads = 4;
    assert_null(findings_foresee_crowding(usage));
    usage->ranks[1].sharers = 2;
    AUTO_FREE char *warning = findings_foresee_crowding(usage);
    assert_contains(warning, "OMP_NUM_THREADS is 4, but rank 1 has only 2 CPUs;");
}

static void code_is_known_by_its_library_or_by_its_caller(void **state)
{
    (void)state;
    char text[] = "1000-2000 r-xp 00000000 fe:00 1    /home/a b/libmpi.so.40/lmp\n"
                  "2000-3000 rw-p 00000000 00:00 0    [heap]\n"
                  "3000-4000 r-xp 00000000 fe:00 2    /usr/lib/libc.so.6\n"
                  "4000-5000 r-xp 00000000 fe:00 3    /usr/lib/libmpi.so.40.30.4 (deleted)\n"
                  "5000-6000 rw-p 00000000 fe:00 3    /usr/lib/libmpi.so.40.30.4\n"
                  "6000-7000 r-xp 00000000 00:00 0    [vdso]\n";
    SCOPED(address_map) map = address_map_parse(text);
    assert_int_equal(map.traits, TRAIT_USES_MPI);
    assert_int_equal(map.data_count, 1);
    assert_int_equal(address_map_owner(&map, 0x1fff), CODE_PROGRAM);
    assert_int_equal(address_map_owner(&map, 0x6000), CODE_RUNTIME);
    assert_int_equal(address_map_owner(&map, 0x5000), CODE_NONE);
    assert_int_equal(address_map_caller(&map, (uint64_t[]){7, 0x2100, 0x3100, 0x4100, 0x1100}, 5),
                     CODE_MPI);
    uint64_t signed_on_arm = 0x005a000000004100;
    assert_int_equal(address_map_caller(&map, &signed_on_arm, 1), CODE_MPI);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alike_ranks_share_a_row),
        cmocka_unit_test(the_rank_that_waits_least_holds_up_the_job),
        cmocka_unit_test(a_slow_rank_that_sleeps_is_told_from_one_with_more_work),
        cmocka_unit_test(the_first_line_says_that_a_rank_failed),
        cmocka_unit_test(workers_do_not_hold_up_a_master_that_only_waits),
        cmocka_unit_test(a_busy_rank_that_ends_long_after_the_others_holds_up_the_job),
        cmocka_unit_test(a_long_start_hides_no_slow_rank_and_one_delay_makes_none),
        cmocka_unit_test(chance_singles_out_no_rank_of_a_large_job),
        cmocka_unit_test(crowding_is_told_by_its_cause_and_not_as_slowness),
        cmocka_unit_test(idle_cores_are_named_only_where_more_threads_could_help),
        cmocka_unit_test(io_explains_a_slow_and_idle_rank),
        cmocka_unit_test(memory_is_held_against_the_lowest_limit),
        cmocka_unit_test(a_request_is_too_large_only_if_no_host_needs_it),
        cmocka_unit_test(remote_pages_are_named),
        cmocka_unit_test(a_refused_measure_is_named_and_not_shown_as_zero),
        cmocka_unit_test(only_steady_growth_counts),
        cmocka_unit_test(a_start_is_no_leak_whenever_the_run_ends),
        cmocka_unit_test(peaks_at_different_times_do_not_add_up),
        cmocka_unit_test(a_huge_job_with_every_fault_takes_under_40_lines),
        cmocka_unit_test(a_name_stays_text_in_the_picture),
        cmocka_unit_test(stated_threads_are_held_against_a_ranks_part_of_its_cpus),
        cmocka_unit_test(code_is_known_by_its_library_or_by_its_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
