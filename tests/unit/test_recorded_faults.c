/* Replays the events of real faults under each launcher, which tests/integration/faults.bats has
 * recorded as LAUNCHER+PROGRAM+FAULT.jsonl. Rank 3 of four, on node1, is the one that was hit. */
#include <glob.h>
#include <jansson.h>
#include <stdlib.h>

#include "run/core/outcome.h"
#include "spec/load.h"
#include "util/file.h"

#include "text_asserts.h"

static const struct {
    const char *fault;
    int exit_code;
    const char *words, *other_words;
} expectations[] = {
    {"exit", 7, "rank 3 (node1, local rank 1) exited with code 7", NULL},
    {"crash", 139, "rank 3 (node1, local rank 1) was killed by signal 11", NULL},
    {"kill-rank", 137, "rank 3 (node1, local rank 1) was killed by signal 9", NULL},
    {"abort", 9, "rank 3 (node1, local rank 1) called MPI_Abort with code 9", NULL},
    {"no-finalize", 125, "rank 3 (node1, local rank 1) exited with code 0 after", NULL},
    {"kill-shim", 125,
     "dlaunch-shim, the parent process of rank 3 (node1, local rank 1), was killed", NULL},
    {"kill-relay", 125, "dlaunch-relay, dlaunch's helper process on node1, ended", NULL},
    {"kill-daemon", 125, "the launcher's daemon on node1 ended", "the launcher mpirun exited"},
    {"kill-launcher", 125, "the launcher mpirun was killed by signal 9", NULL},
    {"cut-off", 125, "lost host node1", NULL},
};

static const struct {
    const char *prefix, *flavour, *library;
} launchers[] = {{"openmpi", "openmpi", "openmpi"},
                 {"mpich", "mpich", "mpich"},
                 {"mvapich", "mpich", "mpich"},
                 {"intelmpi", "intelmpi", "intelmpi"},
                 {"srun", "srun", "openmpi"}};

static struct event event_of(const json_t *line)
{
    const char *name = json_string_value(json_object_get(line, "event"));
    enum event_kind kind = EVENT_NONE + 1;
    while (strcmp(event_rows[kind].name, name) != 0)
        assert_true(++kind < EVENT_KIND_COUNT);
    const json_t *rank = json_object_get(line, "rank");
    return (struct event){
        .kind = kind,
        .rank = rank ? (int)json_integer_value(rank) : -1,
        .number = (int)json_integer_value(json_object_get(line, event_rows[kind].number)),
        .time = json_number_value(json_object_get(line, "seconds")),
        .amount = json_number_value(json_object_get(line, event_rows[kind].amount)),
        .host = json_string_value(json_object_get(line, "host")),
        .text = json_string_value(json_object_get(line, "text"))};
}

/* Without the try's end, which holds the answer. */
static void read_events(const char *path, struct events *events)
{
    FILE *file = fopen(path, "r");
    for (json_t *line; (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL)); json_decref(line))
        if (event_of(line).kind != EVENT_TRY_ENDED)
            events_add(events, event_of(line));
    fclose(file);
}

static struct outcome replay(const char *path, const char *launcher_name, bool uses_mpi)
{
    size_t row = 0;
    while (!text_starts_with(launcher_name, launchers[row].prefix))
        assert_true(++row < LENGTH_OF(launchers));
    struct error error;
    AUTO(job) *job = job_from_yaml("command: x\nhosts: 'node0:2,node1:2'", &error);
    AUTO(inventory) *inventory = inventory_create(&job->hosts);
    AUTO(layout) *layout = layout_plan(job, inventory, &error);
    SCOPED(events) events = {0};
    read_events(path, &events);
    const struct event *first = events_last(&events, EVENT_LAUNCH_BEGAN);
    struct launcher launcher = {.flavour = flavour_named(launchers[row].flavour), .path = "mpirun"};
    return outcome_of(&(struct history){first, (int)(events.items + events.count - first), job,
                                        layout, true, true, &launcher,
                                        uses_mpi ? mpi_kind_named(launchers[row].library) : NULL});
}

static void check(const char *path)
{
    SCOPED(strlist) parts = {0};
    strlist_split(&parts, strrchr(path, '/') + 1, "+");
    *strrchr(parts.items[2], '.') = '\0';
    size_t row = 0;
    while (strcmp(expectations[row].fault, parts.items[2]) != 0)
        assert_true(++row < LENGTH_OF(expectations));
    struct error error = replay(path, parts.items[0], strcmp(parts.items[1], "victim") == 0).error;
    const char *other_words = expectations[row].other_words;
    if (error.exit_code != expectations[row].exit_code ||
        !(text_starts_with(error.text, expectations[row].words) ||
          (other_words && text_starts_with(error.text, other_words))))
        fail_msg("%s gives %d: %s", path, error.exit_code, error.text);
}

static char *data_path(const char *name)
{
    return path_join(getenv("srcdir") ? getenv("srcdir") : ".", name);
}

static void each_fault_gives_its_cause_under_each_launcher(void **state)
{
    (void)state;
    AUTO_FREE char *pattern = data_path("tests/data/events/*.jsonl");
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        check(files.gl_pathv[i]);
    globfree(&files);
}

/* Recorded under Slurm 24.11 with OOMKillStep, where two ranks ran on the first host. */
static void a_step_that_is_killed_for_its_memory_is_no_fault_of_the_host(void **state)
{
    (void)state;
    AUTO_FREE char *path = data_path("tests/data/slurm-oom-kill-step.jsonl");
    struct outcome outcome = replay(path, "srun", false);
    assert_int_equal(outcome.error.exit_code, 137);
    assert_true(text_starts_with(outcome.error.text, "the job ran out of memory on node0 after"));
    assert_int_equal(outcome.cause.restart_on, RESTART_ON_SIGNAL);
    assert_false(outcome.doubts_hosts);
}

/* The same events, but Slurm's notices name another host. */
static void a_kill_for_memory_on_another_host_explains_nothing(void **state)
{
    (void)state;
    AUTO_FREE char *recorded = data_path("tests/data/slurm-oom-kill-step.jsonl");
    SCOPED(buffer) text = {0};
    assert_int_equal(file_read(recorded, 1 << 20, &text, &(struct error){0}), 0);
    strstr(text.data, "slurmstepd-node0")[strlen("slurmstepd-node")] = '1';
    strstr(text.data, "error: node0")[strlen("error: node")] = '1';
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = file_in_memory(text.data, &path);
    assert_true(fd >= 0);
    struct outcome outcome = replay(path, "srun", false);
    assert_true(text_starts_with(outcome.error.text,
                                 "dlaunch-relay, dlaunch's helper process on node0, ended"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_gives_its_cause_under_each_launcher),
        cmocka_unit_test(a_step_that_is_killed_for_its_memory_is_no_fault_of_the_host),
        cmocka_unit_test(a_kill_for_memory_on_another_host_explains_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
