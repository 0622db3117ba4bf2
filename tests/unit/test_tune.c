/* The candidates of a tuning, and its search, on described machines with modelled programs. */
#include <math.h>
#include <stdlib.h>

#include "tune/choices.h"
#include "tune/scaling.h"
#include "tune/search.h"
#include "util/clock.h"
#include "util/env.h"

#include "layout_fixture.h"

static const char small_machine[] = "package:2 [numa] l3:2 core:4 pu:2";

struct stage {
    struct scene scene;
    char *job_text;
    struct strlist env;
    struct tuning_site site;
    struct candidates candidates;
};

static void stage_clear(struct stage *stage)
{
    candidates_clear(&stage->candidates);
    strlist_clear(&stage->env);
    free(stage->job_text);
    scene_clear(&stage->scene);
}

static void stage_list(struct stage *stage)
{
    struct error *error = &stage->scene.error;
    stage->job_text = job_to_yaml(stage->scene.job, error);
    stage->site = (struct tuning_site){stage->job_text, stage->scene.job, stage->scene.inventory,
                                       &stage->env};
    assert_int_equal(choices_list(&stage->candidates, &stage->site, error), 0);
}

/* The stage's `env` may be filled beforehand. */
static void stage_set(struct stage *stage, const char *topology, const char *yaml)
{
    stage->scene = scene_of(topology, yaml);
    stage_list(stage);
}

static int find(const struct stage *stage, const char *description)
{
    for (int i = 0; i < stage->candidates.count; i++) {
        AUTO_FREE char *own = candidate_describe(&stage->candidates.items[i]);
        if (strcmp(own, description) == 0)
            return i;
    }
    fail_msg("no candidate has %s", description);
    return NO_CANDIDATE;
}

static struct layout *layout_of(const struct stage *stage, int index, struct job **job)
{
    const struct candidate *candidate = &stage->candidates.items[index];
    *job = candidate_load(candidate, stage->job_text, &(struct error){0});
    return layout_for_job(*job, candidate->share->inventory, &(struct error){0});
}

TEST(the_candidates_follow_the_hardware)
{
    SCOPED(stage) stage = {0};
    stage_set(&stage, small_machine, "");
    assert_int_equal(find(&stage, "16 ranks x 1 thread, bound to 1 core"), AS_WRITTEN);
    find(&stage, "4 ranks x 4 threads, bound to 1 l3cache");
    find(&stage, "2 ranks x 8 threads, bound to 1 package, threads pinned");
    find(&stage, "32 ranks x 1 thread, bound to 1 hwthread, hardware threads");
    find(&stage, "8 ranks x 4 threads, bound to 2 cores, hardware threads");
    find(&stage, "8 ranks x 2 threads, unbound");

    AUTO(job) *job = NULL;
    int half = find(&stage, "4 ranks x 2 threads, bound to 2 cores, half-filled");
    assert_string_equal(scene_adopt(&stage.scene, layout_of(&stage, half, &job)),
                        "a:0-3 a:8-11 a:16-19 a:24-27");
}

TEST(candidates_with_the_same_layout_are_listed_once)
{
    SCOPED(stage) stage = {0};
    stage_set(&stage, "core:1 pu:1", "");
    assert_int_equal(stage.candidates.count, 1);

    /* A rank that has a whole package gains nothing from being bound to its NUMA domain. */
    SCOPED(stage) hybrid = {0};
    stage_set(&hybrid, small_machine, "ranks: 2, placement: {cpus_per_rank: 8}");
    assert_int_equal(hybrid.candidates.count, 3);
    find(&hybrid, "2 ranks x 8 threads, unbound");
}

#define assert_for_each_candidate(topology, yaml, condition)                                       \
    do {                                                                                           \
        SCOPED(stage) stage = {0};                                                                 \
        stage_set(&stage, topology, yaml);                                                         \
        assert_true(stage.candidates.count > 1);                                                   \
        for (int i = 0; i < stage.candidates.count; i++) {                                         \
            __attribute__((unused)) int threads = stage.candidates.items[i].threads;               \
            AUTO(job) *job = NULL;                                                                 \
            AUTO(layout) *layout = layout_of(&stage, i, &job);                                     \
            assert_true(layout && (condition));                                                    \
        }                                                                                          \
    } while (0)

TEST(what_the_job_states_stays_fixed)
{
    const char *machine = small_machine;
    assert_for_each_candidate(machine, "hosts: [a, b], ranks: 6",
                              layout->rank_count == 6 && layout->node_count == 2);
    assert_for_each_candidate(machine, "hosts: [a, b], ranks_per_node: 4", layout->rank_count == 8);
    assert_for_each_candidate(machine, "hosts: [a, b, c], nodes: 2", layout->node_count == 2);
    assert_for_each_candidate(machine, "hosts: 'a:4'", layout->rank_count <= 4);
    assert_for_each_candidate(machine, "env: {OMP_NUM_THREADS: 2}", threads == 2);
    assert_for_each_candidate(machine, "placement: {cpus_per_rank: 2}",
                              threads == 2 && job->roles->cpus_per_rank == 2);
    assert_for_each_candidate(machine, "placement: {bind_to: none}", !layout->ranks->seat->pus);
    assert_for_each_candidate(machine, "placement: {bind_memory: true}",
                              layout->ranks->seat->pus &&
                                  job->placement.bind_to.kind == BIND_DEFAULT);
    assert_for_each_candidate(machine, "placement: {omp_threads: inherit}", threads == 0);
    assert_for_each_candidate(machine, "placement: {rank_by: node}",
                              job->placement.map_by.kind == MAP_AUTO &&
                                  !job->placement.map_by.hwtcpus);
    assert_for_each_candidate(machine, "placement: {map_by: numa}",
                              job->placement.map_by.kind == MAP_OBJECT);
    assert_for_each_candidate(machine, "placement: {map_by: 'ppr:1:l3cache'}",
                              layout->rank_count == 4);
    assert_for_each_candidate(machine, "env: {OMP_PROC_BIND: spread}", !job->placement.omp_places);
    assert_for_each_candidate(machine, "roles: {one: {ranks: 1}, rest: {ranks: 3}}",
                              layout->rank_count == 4);
    assert_for_each_candidate(four_gpus, "placement: {gpus_per_rank: 1}",
                              layout->rank_count == 4 && layout->ranks[3].seat->gpus);
}

TEST(an_allocation_of_some_cpus_is_neither_exceeded_nor_pinned)
{
    SCOPED(stage) stage = {.scene = scene_of(small_machine, "")};
    stage.scene.job->hosts.items->granted_cpus = 4;
    stage_list(&stage);
    find(&stage, "2 ranks x 2 threads, unbound");
    FOR_EACH (candidate, stage.candidates.items, stage.candidates.count) {
        assert_true(candidate->ranks_per_host * candidate->threads <= 4);
        assert_null(env_get(&candidate->keys, "placement.omp_places"));
    }
}

TEST(threads_that_only_the_shell_sets_are_varied_and_written_down)
{
    SCOPED(stage) stage = {0};
    env_set(&stage.env, THREADS_VARIABLE, "3");
    stage_set(&stage, small_machine, "ranks: 2");
    assert_int_equal(stage.candidates.items[AS_WRITTEN].threads, 3);
    find(&stage, "2 ranks x 8 threads, bound to 1 package");
    FOR_EACH (candidate, stage.candidates.items, stage.candidates.count)
        assert_non_null(env_get(&candidate->keys, "env." THREADS_VARIABLE));
}

/* A program is the sum of computing, waiting for memory, and communicating. */
struct program {
    const char *name;
    double computing, memory, communication; /* seconds, with a rank on each core */
    double serial_part;                      /* of a rank's computing; 1 without any threads */
    double gain_from_hardware_threads;
    double contention;       /* the bandwidth that is lost when all cores ask for it */
    double remote_penalty;   /* for a rank that spans NUMA domains, or is unbound */
    double roaming;          /* for threads that may move; below 0 where that evens out the load */
    int most_ranks_per_host; /* beyond which it runs out of memory; or 0 */
};

static const struct program programs[] = {
    {"no threads", 30, 3, 2, 1, 0.15, 0, 0.2, 0.03, 0},
    {"memory-bound", 4, 30, 2, 0.03, -0.1, 0.25, 0.6, 0.03, 0},
    {"poor OpenMP", 25, 2, 12, 0.15, 0.1, 0, 0.1, 0.02, 0},
    {"communication-bound", 10, 2, 40, 0.01, 0.05, 0, 0.1, 0.04, 0},
    {"NUMA-sensitive", 10, 14, 25, 0.002, 0, 0.1, 1.2, 0.08, 0},
    {"uneven load", 30, 2, 8, 0.04, 0.25, 0, 0, -0.07, 0},
    {"short of memory", 25, 6, 5, 0.05, 0.1, 0.05, 0.3, 0.03, 24},
};

static const char *const large_machines[] = {
    "package:2 group:4 [numa] l3:2 core:8 pu:2",  /* 128 cores */
    "package:2 l3:1 group:4 [numa] core:14 pu:2", /* 112 cores */
    "package:4 [numa] l3:3 core:8 pu:1",          /* 96 cores */
};

static int count_objects(const struct hardware *hardware, hwloc_const_bitmap_t pus,
                         enum object_type type)
{
    AUTO_BITMAP objects = hardware_objects_of(hardware, pus, type);
    return hwloc_bitmap_weight(objects);
}

/* The model sees only what a real program would: where its ranks are, and their threads. */
static double model_seconds(const struct program *program, const struct stage *stage, int index)
{
    AUTO(job) *job = NULL;
    AUTO(layout) *layout = layout_of(stage, index, &job);
    const struct hardware *hardware = stage->scene.inventory->machines->hardware;
    AUTO_BITMAP all = hwloc_bitmap_alloc();
    hwloc_bitmap_set_range(all, 0, hardware->pu_count - 1);
    AUTO_BITMAP used = hwloc_bitmap_alloc();
    bool spans_domains = false, may_roam = false;
    FOR_EACH (rank, layout->ranks, layout->rank_count) {
        AUTO_BITMAP pus = rank->seat->pus ? bitmap_parse(rank->seat->pus) : hwloc_bitmap_dup(all);
        hwloc_bitmap_or(used, used, pus);
        spans_domains |= count_objects(hardware, pus, OBJECT_NUMA) > 1;
        may_roam |= count_objects(hardware, pus, OBJECT_CORE) > 1 && !job->placement.omp_places;
    }
    double ranks = layout->nodes->rank_count, cores = count_objects(hardware, all, OBJECT_CORE);
    if (program->most_ranks_per_host && ranks > program->most_ranks_per_host)
        return INFINITY;
    double threads = program->serial_part == 1 ? 1 : stage->candidates.items[index].threads;
    double busy = fmin(ranks * threads, count_objects(hardware, used, OBJECT_CORE));
    double power = busy * (ranks * threads > busy ? 1 + program->gain_from_hardware_threads : 1);
    double computing = cores / power * (1 + program->serial_part * (threads - 1));

    /* A third of a domain's cores can use up its bandwidth. */
    double domains = (double)count_objects(hardware, used, OBJECT_NUMA) /
                     count_objects(hardware, all, OBJECT_NUMA);
    double caches = (double)count_objects(hardware, used, OBJECT_L3CACHE) /
                    count_objects(hardware, all, OBJECT_L3CACHE);
    double memory = (1 + program->contention * busy / cores) / fmin(domains, 3 * busy / cores);
    memory *= 1.2 - 0.2 * caches;
    if (spans_domains)
        memory *= 1 + program->remote_penalty * (job->placement.omp_places ? 0.3 : 1);

    double seconds = program->computing * computing + program->memory * memory +
                     program->communication * pow(ranks / cores, 0.6);
    return seconds * (may_roam ? 1 + program->roaming : 1);
}

/* Runs vary by 2%, one in twenty is disturbed by up to 30%, and the first takes half as long
 * again. */
static double disturb(double seconds, bool is_first, unsigned short seed[3])
{
    double normal = sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
    double disturbance = erand48(seed) < 0.05 ? 1 + 0.3 * erand48(seed) : 1;
    return seconds * exp(0.02 * normal) * disturbance * (is_first ? 1.5 : 1);
}

static const double SECONDS_TO_FAIL = 5, SECONDS_TO_STOP = 1;

struct tuning {
    struct search search;
    double seconds;
};

static void tuning_clear(struct tuning *tuning)
{
    free(tuning->search.samples);
}

/* `truth` has each candidate's seconds. With the seed 0 there is no noise. */
static struct tuning tune(const struct stage *stage, const double *truth, enum judge judge,
                          int seed)
{
    int count = stage->candidates.count;
    struct tuning tuning = {.search = {.candidates = stage->candidates.items,
                                       .samples = xcalloc((size_t)count, sizeof(struct samples)),
                                       .count = count,
                                       .judge = judge}};
    unsigned short state[3] = {0x330e, (unsigned short)seed, (unsigned short)count};
    for (struct next_run run;
         (run = search_next(&tuning.search, false)).candidate != NO_CANDIDATE;) {
        double seconds = truth[run.candidate];
        seconds = seed ? disturb(seconds, !tuning.search.is_warm, state) : seconds;
        struct measurement got = {
            RUN_FINISHED, judge == BY_HIGHEST_RESULT ? 1000 / seconds : seconds, fabs(seconds)};
        if (isinf(seconds))
            got = (struct measurement){.end = RUN_FAILED, .seconds = SECONDS_TO_FAIL};
        else if (seconds > run.time_limit)
            got = (struct measurement){.end = RUN_TOO_SLOW, .seconds = run.time_limit};
        search_note(&tuning.search, run.candidate, got);
        tuning.seconds += got.seconds + (got.end == RUN_TOO_SLOW ? SECONDS_TO_STOP : 0);
    }
    return tuning;
}

/* An exhaustive search runs every candidate to its end, three times because of the noise. Many more
 * than 20 seeds are used, so that no lucky choice of them can pass the test. */
enum { SEEDS = 400, EXHAUSTIVE_RUNS = 3 };

static bool meets_aims(const struct stage *stage, const struct program *program, enum judge judge)
{
    int count = stage->candidates.count, hits = 0;
    AUTO_FREE double *truth = xcalloc((size_t)count, sizeof(*truth));
    double best = INFINITY, once_each = 0, mean_part = 0;
    for (int i = 0; i < count; i++) {
        truth[i] = model_seconds(program, stage, i);
        best = fmin(best, truth[i]);
        once_each += isinf(truth[i]) ? SECONDS_TO_FAIL / EXHAUSTIVE_RUNS : truth[i];
    }
    for (int seed = 1; seed <= SEEDS; seed++) {
        SCOPED(tuning) tuning = tune(stage, truth, judge, seed);
        double part = tuning.seconds / (EXHAUSTIVE_RUNS * once_each);
        hits += truth[search_winner(&tuning.search)] <= 1.03 * best && part <= 0.4;
        mean_part += part / SEEDS;
    }
    print_message("%d candidates, %-19s by %-6s: %d of %d within 3%% and 40%%; mean time %.0f%%\n",
                  count, program->name, judge == BY_WALL_TIME ? "time" : "result", hits, SEEDS,
                  100 * mean_part);
    return 20 * hits >= 19 * SEEDS;
}

TEST(the_search_comes_near_the_best_in_a_part_of_the_exhaustive_time)
{
    int misses = 0;
    for (size_t machine = 0; machine < LENGTH_OF(large_machines); machine++) {
        SCOPED(stage) stage = {0};
        stage_set(&stage, large_machines[machine], "hosts: [a, b, c, d]");
        FOR_EACH (program, programs, LENGTH_OF(programs))
            misses += !meets_aims(&stage, program, BY_WALL_TIME) +
                      !meets_aims(&stage, program, BY_HIGHEST_RESULT);
    }
    assert_int_equal(misses, 0);
}

/* This stage has five candidates. */
static struct tuning tune_five(struct stage *stage, enum judge judge, const double *truth)
{
    stage_set(stage, "core:2 pu:1", "");
    assert_int_equal(stage->candidates.count, 5);
    return tune(stage, truth, judge, 0);
}

TEST(clear_losers_run_once_and_close_ones_are_repeated)
{
    SCOPED(stage) stage = {0};
    SCOPED(tuning)
    tuning = tune_five(&stage, BY_WALL_TIME, (double[]){13, 10, 100, 10.05, INFINITY});
    const struct search *search = &tuning.search;
    assert_int_equal(search_winner(search), 1);
    assert_true(search->samples[1].count >= 3 && search->samples[3].count >= 2);
    assert_int_equal(search->samples[AS_WRITTEN].count, 1);
    assert_int_equal(search->samples[2].end, RUN_TOO_SLOW);
    assert_true(search->samples[2].seconds < 15);
    assert_true(search_is_tie(search, 3));
    assert_false(search_is_tie(search, AS_WRITTEN));
    AUTO_FREE int *order = search_rank(search);
    assert_memory_equal(order, ((int[]){1, 3, 0, 2, 4}), 5 * sizeof(int));
}

TEST(the_job_as_written_keeps_its_place_in_a_tie)
{
    SCOPED(stage) stage = {0};
    SCOPED(tuning) tuning = tune_five(&stage, BY_LOWEST_RESULT, (double[]){10.05, 10, 20, 20, 20});
    assert_int_equal(search_winner(&tuning.search), AS_WRITTEN);
    assert_true(search_is_tie(&tuning.search, 1));
}

TEST(results_of_zero_and_below_keep_their_order)
{
    SCOPED(stage) stage = {0};
    SCOPED(tuning) tuning = tune_five(&stage, BY_LOWEST_RESULT, (double[]){1e-9, 0, -5, -2, 3});
    AUTO_FREE int *order = search_rank(&tuning.search);
    assert_memory_equal(order, ((int[]){2, 3, 1, 0, 4}), 5 * sizeof(int));
}

TEST(the_first_run_counts_only_until_it_is_repeated)
{
    struct samples samples[2] = {{0}};
    struct candidate candidates[2] = {{.step = 0}};
    struct search search = {.candidates = candidates, .samples = samples, .count = 2};
    search_note(&search, AS_WRITTEN, (struct measurement){RUN_FINISHED, 50, 50});
    search_note(&search, AS_WRITTEN, (struct measurement){.end = RUN_CUT_SHORT});
    assert_int_equal(search_winner(&search), AS_WRITTEN);
    assert_int_equal(search_next(&search, false).candidate, AS_WRITTEN);
    search_note(&search, AS_WRITTEN, (struct measurement){RUN_FINISHED, 10, 10});
    assert_true(samples->count == 1 && samples_median(samples) == 10);
    assert_int_equal(search_next(&search, false).candidate, 1);
}

TEST(when_time_is_short_a_close_race_is_settled_first)
{
    struct samples samples[3] = {{0}};
    struct candidate candidates[3] = {{.step = 0}};
    struct search search = {
        .candidates = candidates, .samples = samples, .count = 3, .is_warm = true};
    search_note(&search, 0, (struct measurement){RUN_FINISHED, 10, 10});
    assert_int_equal(search_next(&search, true).candidate, 1);
    search_note(&search, 1, (struct measurement){RUN_FINISHED, 10.1, 10.1});
    assert_int_equal(search_next(&search, false).candidate, 2);
    assert_int_equal(search_next(&search, true).candidate, 0);
}

/* Each of three candidates has the seconds of its first run, and those of all its later runs. */
static int winner_of(struct search search, const double seconds[3][2], struct samples samples[3])
{
    struct candidate candidates[3] = {{.step = 0}};
    int runs[3] = {0};
    search.candidates = candidates;
    search.samples = memset(samples, 0, 3 * sizeof(*samples));
    search.count = 3;
    search.is_warm = true;
    for (struct next_run run; (run = search_next(&search, false)).candidate != NO_CANDIDATE;) {
        double time = seconds[run.candidate][runs[run.candidate]++ > 0];
        struct measurement got = {isinf(time) ? RUN_FAILED : RUN_FINISHED, time, time};
        if (isfinite(time) && time > run.time_limit)
            got = (struct measurement){.end = RUN_TOO_SLOW, .seconds = run.time_limit};
        search_note(&search, run.candidate, got);
    }
    return search_winner(&search);
}

TEST(a_candidate_that_lost_to_a_failed_leader_runs_again)
{
    struct samples samples[3];
    struct search by_time = {.judge = BY_WALL_TIME};
    assert_int_equal(
        winner_of(by_time, (const double[][2]){{30, 30}, {10, INFINITY}, {20, 20}}, samples), 2);
    assert_int_equal(
        winner_of(by_time, (const double[][2]){{10, INFINITY}, {30, 30}, {20, 20}}, samples), 2);
    assert_int_equal(winner_of(by_time, (const double[][2]){{30, 30}, {10, 40}, {20, 20}}, samples),
                     2);
}

TEST(a_run_that_hangs_is_stopped_whatever_judges)
{
    struct samples samples[3];
    struct search by_result = {.judge = BY_LOWEST_RESULT};
    assert_int_equal(
        winner_of(by_result, (const double[][2]){{10, 10}, {1e6, 1e6}, {9, 1e6}}, samples), 0);
    assert_true(samples[1].end == RUN_TOO_SLOW && samples[1].seconds == 60);
    assert_true(samples[2].end == RUN_TOO_SLOW && samples[2].seconds == 55);
}

TEST(with_all_a_slow_first_run_does_not_decide)
{
    struct samples samples[3];
    const double seconds[][2] = {{10, 10}, {40, 5}, {12, 12}};
    assert_int_equal(
        winner_of((struct search){.judge = BY_WALL_TIME, .tries_all = true}, seconds, samples), 1);
    assert_int_equal(
        winner_of((struct search){.judge = BY_LOWEST_RESULT, .tries_all = true}, seconds, samples),
        1);
}

/* The seconds are for 1, 2, 4 and 6 hosts. */
static char *scale(const char *yaml, const double *seconds)
{
    SCOPED(stage) stage = {0};
    stage_set(&stage, small_machine, yaml);
    SCOPED(scaling) scaling = {.judge = BY_WALL_TIME};
    scaling_plan(&scaling, &stage.candidates, AS_WRITTEN, &(struct samples){0}, &stage.site);
    assert_int_equal(scaling.count, 4);
    for (struct scaling_point *point; (point = scaling_next(&scaling));) {
        double time = seconds[point - scaling.points];
        samples_add(&point->samples,
                    (struct measurement){isinf(time) ? RUN_FAILED : RUN_FINISHED, time, time});
    }
    struct buffer text = {0};
    scaling_write_text(&text, &scaling);
    return buffer_take(&text);
}

TEST(scaling_says_where_more_hosts_stop_paying)
{
    AUTO_FREE char *bends = scale("hosts: 'n[1-6]', ranks: 24", (double[]){120, 62, 50, 48});
    assert_contains(bends, "4      16     3     50.00 s   0.0%    2.40      60%");
    assert_contains(bends, "than 2 are not worth using: on 4 hosts, the speed-up is 2.40");

    AUTO_FREE char *too_large = scale("hosts: 'n[1-6]'", (double[]){INFINITY, 60, 30, 25});
    assert_contains(too_large, "1      16     1     failed");
    assert_contains(too_large,
                    "scales well on 6 hosts, the most that were tried: the efficiency is 80%");

    AUTO_FREE char *uneven = scale("hosts: 'n[1-6]', ranks: 7", (double[]){120, 60, 30, 20});
    assert_contains(uneven, "4      8      3");
    assert_contains(uneven, "6      12     3");

    AUTO_FREE char *fits_caches = scale("hosts: 'n[1-6]'", (double[]){120, 50, 15, 16});
    assert_contains(fits_caches, "than 4 are not worth using");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_candidates_follow_the_hardware),
        cmocka_unit_test(candidates_with_the_same_layout_are_listed_once),
        cmocka_unit_test(what_the_job_states_stays_fixed),
        cmocka_unit_test(an_allocation_of_some_cpus_is_neither_exceeded_nor_pinned),
        cmocka_unit_test(threads_that_only_the_shell_sets_are_varied_and_written_down),
        cmocka_unit_test(the_search_comes_near_the_best_in_a_part_of_the_exhaustive_time),
        cmocka_unit_test(clear_losers_run_once_and_close_ones_are_repeated),
        cmocka_unit_test(the_job_as_written_keeps_its_place_in_a_tie),
        cmocka_unit_test(results_of_zero_and_below_keep_their_order),
        cmocka_unit_test(the_first_run_counts_only_until_it_is_repeated),
        cmocka_unit_test(when_time_is_short_a_close_race_is_settled_first),
        cmocka_unit_test(scaling_says_where_more_hosts_stop_paying),
        cmocka_unit_test(a_candidate_that_lost_to_a_failed_leader_runs_again),
        cmocka_unit_test(a_run_that_hangs_is_stopped_whatever_judges),
        cmocka_unit_test(with_all_a_slow_first_run_does_not_decide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
