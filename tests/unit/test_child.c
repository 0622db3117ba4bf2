/* Children with a time limit, and what /proc says of them. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/child.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/process.h"
#include "util/program.h"

#include "protocol/rlimits.h"
#include "relay/task.h"
#include "shim/descendants.h"
#include "text_asserts.h"

enum { SECONDS_FOR_ALL_TESTS = 60 };

static int run_shell(const char *line, double time_limit, struct buffer *said, struct error *error)
{
    struct program_call call = {.argv = (char *[]){"sh", "-c", (char *)line, NULL},
                                .input = "input",
                                .time_limit = time_limit,
                                .out = said,
                                .err = said};
    return program_run(&call, error);
}

static void a_tool_gives_its_output_and_code(void **state)
{
    (void)state;
    SCOPED(buffer) said = {0};
    struct error error;
    signal(SIGCHLD, SIG_IGN);
    assert_int_equal(run_shell("cat; exit 3", NEVER, &said, &error), 3);
    assert_string_equal(buffer_text(&said), "input");
}

static void a_tool_that_hangs_is_given_up(void **state)
{
    (void)state;
    static const char *const lines[] = {"exec sleep 100", "exec sleep 100 >&- 2>&-",
                                        "while echo more; do :; done"};
    for (size_t i = 0; i < LENGTH_OF(lines); i++) {
        SCOPED(buffer) said = {0};
        struct error error;
        assert_int_equal(run_shell(lines[i], 0.2, &said, &error), -1);
        assert_string_equal(error.text, "sh gave no answer in 0.2 s");
    }
}

static void a_missing_tool_is_named(void **state)
{
    (void)state;
    struct program_call call = {.argv = (char *[]){"no-such-tool", NULL}, .time_limit = NEVER};
    struct error error;
    assert_int_equal(program_run(&call, &error), -1);
    assert_string_equal(error.text, "cannot run no-such-tool: No such file or directory");
}

static void so_is_a_tool_whose_interpreter_is_missing(void **state)
{
    (void)state;
    char path[] = "/tmp/dlaunch-tool-XXXXXX";
    int fd = mkstemp(path);
    write_fully(fd, "#!/no/such/shell\n", strlen("#!/no/such/shell\n"));
    fchmod(fd, 0700);
    close(fd);
    SCOPED(buffer) said = {0};
    struct program_call call = {
        .argv = (char *[]){path, NULL}, .time_limit = NEVER, .out = &said, .err = &said};
    struct error error;
    int code = program_run(&call, &error);
    unlink(path);
    assert_int_equal(code, -1);
    assert_contains(error.text, "No such file or directory");
}

static void a_child_that_ended_before_the_watch_began_is_noticed(void **state)
{
    (void)state;
    signals_block((int[]){SIGCHLD, 0});
    struct child child;
    struct child_spec spec = {.argv = (char *[]){"true", NULL}, .like_a_shell = true};
    assert_int_equal(child_start(&child, &spec, &(struct error){0}), 0);
    assert_int_equal(waitpid(child.pid, NULL, 0), child.pid);
    AUTO_CLOSE int signals = signals_watch((int[]){SIGCHLD, 0});
    assert_int_equal(signals_next(signals), SIGCHLD);
}

static void a_script_is_run_but_not_shown(void **state)
{
    (void)state;
    uint64_t limits[LIMIT_COUNT];
    rlimits_choose(limits, &(struct job){0});
    SCOPED(strlist) env = strlist_copy((char *[]){"WORD=hello", "PATH=/usr/bin:/bin", NULL});
    struct task task = {.name = "greeting",
                        .argv = (const char *[]){"/bin/sh", NULL},
                        .script = "echo $0 $WORD; cat /proc/$$/cmdline; exit 1 # secret",
                        .env = &env,
                        .limits = limits,
                        .time_limit = NEVER};
    struct error error;
    assert_int_equal(task_run(&task, -1, &error), -1);
    assert_non_null(strstr(error.text, "greeting hello\n    /bin/sh?-c?"));
    assert_null(strstr(error.text, "secret"));
}

static void a_program_is_heard_inspected_and_killed(void **state)
{
    (void)state;
    struct child_spec spec = {
        .argv = (char *[]){"/bin/sh", "-c", "echo $0 $WORD; read line", "greeting", NULL},
        .env = (char *[]){"WORD=hello", NULL},
        .streams = (int[]){CHILD_SOCKET, CHILD_SOCKET, CHILD_DEV_NULL},
        .socket_type = SOCK_STREAM,
        .grouping = CHILD_IN_NEW_GROUP,
        .time_limit = NEVER};
    struct child child;
    struct error error;
    assert_int_equal(child_start(&child, &spec, &error), 0);
    assert_int_equal(child_wait(&child, &(struct pollfd){child.socket, POLLIN, 0}, 1),
                     CHILD_RUNNING);
    SCOPED(buffer) said = {0};
    read_into(child.socket, &said);
    assert_string_equal(buffer_text(&said), "greeting hello\n");

    SCOPED(buffer) words = proc_read_file(child.pid, "cmdline");
    assert_string_equal(buffer_text(&words), "/bin/sh");
    assert_true(proc_has_variable(child.pid, "WORD=hel"));
    assert_false(proc_has_variable(child.pid, "ORD="));
    assert_int_equal(proc_read(child.pid).group, child.pid);

    child_kill(&child);
    assert_int_equal(exit_code_of(child.status), EXIT_SIGNAL_BASE + SIGKILL);
    assert_int_equal(proc_read(child.pid).state, 0);
}

static int exit_when_told(const void *code, int socket)
{
    char byte;
    return read(socket, &byte, 1) == 0 ? *(const int *)code : EXIT_INTERNAL;
}

static void a_function_runs_in_a_copy_of_this_process(void **state)
{
    (void)state;
    struct child_spec spec = {.name = "a function",
                              .function = exit_when_told,
                              .context = &(int){7},
                              .socket_type = SOCK_SEQPACKET,
                              .time_limit = 0.05};
    struct child child;
    struct error error;
    assert_int_equal(child_start(&child, &spec, &error), 0);
    assert_int_equal(child_wait(&child, NULL, 0), CHILD_TIMED_OUT);

    int total, count;
    AUTO_FREE struct process *all = proc_list(&total);
    AUTO_FREE pid_t *descendants = proc_descendants(getpid(), all, total, &count);
    assert_int_equal(count, 1);
    assert_int_equal(descendants[0], child.pid);
    assert_true(proc_read(child.pid).is_copy);

    close(child.socket);
    child.deadline = NEVER;
    assert_int_equal(child_wait(&child, NULL, 0), CHILD_ENDED);
    assert_int_equal(exit_code_of(child.status), 7);
}

static pid_t start_program(struct descendants *descendants, char *line, int socket)
{
    SCOPED(strlist) argv = strlist_copy((char *[]){"sh", "-c", line, NULL});
    struct rank_command command = {.path = "/bin/sh", .argv = argv};
    descendants_init(descendants, NEVER);
    return descendants_start(descendants, &command, &(struct strlist){.items = environ},
                             (int[]){socket, socket, 2}, &(struct error){0});
}

/* Does as the shim's loop does, until all of the rank's processes have gone. */
static struct report await_end(struct descendants *descendants)
{
    struct report exit = {0};
    int ends_reported = 0;
    do {
        poll(NULL, 0, 1);
        ends_reported += descendants_reap(descendants, &exit);
    } while (!descendants_advance(descendants));
    assert_int_equal(ends_reported, 1);
    return exit;
}

/* The stop comes when the program has reached `state`, and before the shim has reaped it. */
static struct report stop_program(char *line, int state)
{
    struct descendants descendants;
    pid_t leader = start_program(&descendants, line, CHILD_DEV_NULL);
    assert_int_equal(waitid(P_PID, (id_t)leader, &(siginfo_t){0}, state | WNOWAIT), 0);
    descendants_stop(&descendants, SIGTERM);
    return await_end(&descendants);
}

static void a_program_that_failed_before_its_stop_has_not_been_stopped(void **state)
{
    (void)state;
    assert_false(stop_program("exit 3", WEXITED).stopped);
    assert_false(stop_program("kill -KILL $$", WEXITED).stopped);
    struct report exit = stop_program("trap 'exit 3' TERM; kill -STOP $$; exit 4", WSTOPPED);
    assert_int_equal(exit_code_of(exit.number), 3);
    assert_true(exit.stopped);
}

/* The program says when it is ready for the stop. Returns all that it says afterwards. */
static char *hear_stopped_program(char *line)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    AUTO_CLOSE int socket = ends[0];
    struct descendants descendants;
    start_program(&descendants, line, ends[1]);
    close(ends[1]);
    assert_int_equal(read(socket, &(char){0}, 1), 1);
    descendants_stop(&descendants, SIGTERM);
    shutdown(socket, SHUT_WR);
    await_end(&descendants);
    char said[64] = "";
    assert_true(recv(socket, said, sizeof(said) - 1, MSG_WAITALL) >= 0);
    return xstrdup(said);
}

static void only_suspended_processes_get_cont_with_their_stop(void **state)
{
    (void)state;
    AUTO_FREE char *by_running = hear_stopped_program(
        "trap 'echo TERM' TERM; trap 'echo CONT' CONT; echo; read _; read _; sleep 0.5");
    assert_string_equal(by_running, "TERM\n");
    AUTO_FREE char *by_late_sleeper = hear_stopped_program(
        "trap 'sleep 0.5; kill -STOP $$; echo resumed' TERM; echo; read _; read _; :");
    assert_string_equal(by_late_sleeper, "resumed\n");
    /* The parent stays. An emulator has no reaper of orphans, and an orphan would get HUP there. */
    AUTO_FREE char *by_suspended_child =
        hear_stopped_program("trap : TERM; sh -c 'trap \"echo TERM\" TERM; kill -STOP $$; :' & "
                             "until grep -q stopped /proc/$!/status; do :; done; echo; wait; wait");
    assert_string_equal(by_suspended_child, "TERM\n");
}

int main(void)
{
    alarm(SECONDS_FOR_ALL_TESTS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tool_gives_its_output_and_code),
        cmocka_unit_test(a_tool_that_hangs_is_given_up),
        cmocka_unit_test(a_missing_tool_is_named),
        cmocka_unit_test(a_child_that_ended_before_the_watch_began_is_noticed),
        cmocka_unit_test(so_is_a_tool_whose_interpreter_is_missing),
        cmocka_unit_test(a_script_is_run_but_not_shown),
        cmocka_unit_test(a_program_is_heard_inspected_and_killed),
        cmocka_unit_test(a_function_runs_in_a_copy_of_this_process),
        cmocka_unit_test(a_program_that_failed_before_its_stop_has_not_been_stopped),
        cmocka_unit_test(only_suspended_processes_get_cont_with_their_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
