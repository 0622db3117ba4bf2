#include "relay/stack.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "relay/usage.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/program.h"
#include "util/text.h"

#define NO_PY_SPY "for Python's frames, install py-spy: pip install py-spy"
#define NO_DEBUGGER "for native frames, install elfutils (eu-stack) or gdb"

enum { FRAME_COUNT_LIMIT = 256 };

static const double TOOL_TIME_LIMIT = 10;

struct target {
    int pid;
    char pid_text[16];
    char *executable;
    char *search_path;
    double deadline;
    bool python;
    char *obstacle; /* the first that was met */
};

static void note_obstacle(struct target *target, const char *text)
{
    if (!target->obstacle)
        target->obstacle = xstrdup(text);
}

/* The program's own PATH comes first, since py-spy is mostly installed beside its Python. */
static char *search_path_for(int pid, const char *executable)
{
    SCOPED(strlist) env = proc_read_environment(pid);
    const char *programs = env_get(&env, "PATH");
    const char *own = getenv("PATH");
    return xasprintf("%s:%s:%.*s", programs ? programs : "/usr/bin", own ? own : "/usr/bin",
                     (int)(basename(executable) - executable), executable);
}

/* What Yama has to say of tracing, or NULL. */
static const char *yama_obstacle(void)
{
    AUTO_FREE char *scope = file_read_start("/proc/sys/kernel/yama/ptrace_scope");
    int level = scope ? scope[0] : '0';
    if (level == '1')
        return "kernel.yama.ptrace_scope is 1, so a program under a script can be read only if the "
               "script starts it with exec";
    return level > '1' ? "kernel.yama.ptrace_scope is over 1: ask the administrator for 0 or 1"
                       : NULL;
}

static char *explain_refusal(const char *tool, const char *complaint)
{
    bool denied = strcasestr(complaint, "not permitted") || strcasestr(complaint, "permission");
    const char *rule = denied ? yama_obstacle() : NULL;
    if (rule)
        return xstrdup(rule);
    return xasprintf("%s failed: %.*s", tool, (int)strcspn(complaint, "\n"), complaint);
}

typedef void parser(const char *output, struct strlist *frames);

/* Returns false if the tool, which is the first word, is not installed. */
static bool ask(struct target *target, const char *const *words, parser *parse,
                struct strlist *frames)
{
    AUTO_FREE char *path = program_find(words[0], target->search_path);
    if (!path)
        return false;
    SCOPED(strlist) argv = strlist_copy((char *const *)words);
    replace_text(&argv.items[0], path);
    /* The tool gets none of the job's variables, so it waits for no debuginfod server, loads no
     * library of the job's, and answers in English. */
    char *env[] = {"LC_ALL=C", "PATH=/usr/bin:/bin", NULL};
    SCOPED(buffer) out = {0};
    SCOPED(buffer) err = {0};
    double time_limit = fmin(TOOL_TIME_LIMIT, target->deadline - clock_now());
    if (time_limit <= 0) {
        note_obstacle(target, "reading the stacks on that host took too long");
        return true;
    }
    bool was_stopped = usage_state_of(target->pid) == STATE_STOPPED;
    struct program_call call = {
        .argv = argv.items, .env = env, .time_limit = time_limit, .out = &out, .err = &err};
    int code = program_run(&call, &(struct error){0});
    /* A tool that dies while it attaches leaves its SIGSTOP behind. */
    if (!was_stopped && (code < 0 || code > EXIT_SIGNAL_BASE))
        kill(target->pid, SIGCONT);
    parse(buffer_text(&out), frames);
    if (frames->count == 0 && !target->obstacle)
        target->obstacle = code < 0 ? xasprintf("%s gave no answer in time", words[0])
                                    : explain_refusal(words[0], buffer_text(&err));
    return true;
}

static void parse_py_spy(const char *output, struct strlist *frames)
{
    json_auto_t *threads = json_loads(output, 0, NULL);
    /* The newest thread comes first, and the ids mean nothing outside a container. */
    json_t *main_thread = json_array_get(threads, json_array_size(threads) - 1);
    json_t *stack = json_object_get(main_thread, "frames");
    for (size_t i = 0; i < json_array_size(stack) && i < FRAME_COUNT_LIMIT; i++) {
        const char *name;
        const char *file;
        int line;
        json_t *frame = json_array_get(stack, i);
        if (json_unpack(frame, "{ss ss si}", "name", &name, "filename", &file, "line", &line) == 0)
            strlist_addf(frames, "%.200s (%.200s:%d)", name, basename(file), line);
    }
}

/* Without a symbol's version, or the parameters of a C++ function. */
static void add_native_frame(struct strlist *frames, const char *name, const char *place)
{
    size_t length = strcspn(name, "@");
    for (size_t i = 1; i < length; i++)
        if (name[i] == '(' && !text_starts_with(name + i, "(anonymous"))
            length = i - (name[i - 1] == ' ');
    if (frames->count < FRAME_COUNT_LIMIT)
        strlist_addf(frames, "%.*s (%.200s)", length == 0 ? 1 : (int)fmin((double)length, 200),
                     length == 0 ? "?" : name, *place ? basename(place) : "?");
}

/* "#1  0x55a648a8ec5a NAME - MODULE", then perhaps "    FILE:LINE:COLUMN". */
static void parse_eu_stack(const char *output, struct strlist *frames)
{
    SCOPED(strlist) lines = strlist_of_pieces(output, "\n");
    for (int i = 0; i < lines.count; i++) {
        int start = 0;
        sscanf(lines.items[i], "#%*[0-9] %*s%n", &start);
        if (start == 0)
            continue;
        char *name = lines.items[i] + start;
        char *module = strstr(name, " - ");
        const char *place = module ? module + strlen(" - ") : "";
        if (module)
            *module = '\0';
        char *source = i + 1 < lines.count ? lines.items[i + 1] : "";
        if (*source == ' ' && strchr(source, ':')) {
            char *line = strchr(source, ':') + 1;
            *strchrnul(line, ':') = '\0';
            place = source + strspn(source, " ");
        }
        add_native_frame(frames, name + strspn(name, " "), place);
    }
}

/* "#1  [0x55a648a8ec5a in ]NAME (...)[ at FILE:LINE| from MODULE]" */
static void parse_gdb(const char *output, struct strlist *frames)
{
    SCOPED(strlist) lines = strlist_of_pieces(output, "\n");
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        int start = 0;
        sscanf(line, "#%*[0-9] %n0x%*s in %n", &start, &start);
        const char *place = text_after(line, ") at ");
        place = place ? place : text_after(line, ") from ");
        if (start > 0)
            add_native_frame(frames, text_starts_with(line + start, "??") ? "" : line + start,
                             place ? place : "");
    }
}

static bool is_our_root(const char *root)
{
    struct stat ours;
    struct stat its;
    return stat("/", &ours) < 0 || stat(root, &its) < 0 || file_is_same(&ours, &its);
}

/* Separate debugging files are left unread: libc's alone would take most of the time. In a
 * container eu-stack would name the frames after the host's files of the same paths. */
static void ask_native(struct target *target, bool has_python_frames, struct strlist *frames)
{
    const char *pid = target->pid_text;
    AUTO_FREE char *root = xasprintf("/proc/%s/root", pid);
    bool contained = !is_our_root(root);
    if (!contained && ask(target,
                          NAMES("eu-stack", "-1", "--debuginfo-path=/nonexistent", "-p", pid,
                                target->python ? "-m" : "-ms"),
                          parse_eu_stack, frames))
        return;
    /* gdb needs seconds to read an interpreter, and would add only a frame or two. */
    if (has_python_frames)
        return;
    /* Only relative paths stay in the container: gdb would resolve `root` to the host's. */
    if (chdir(contained ? root : "/") < 0)
        return;
    AUTO_FREE char *executable = xasprintf(".%s", target->executable);
    if (!ask(target,
             NAMES("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex",
                   "set debug-file-directory /nonexistent", "-iex", "set sysroot .", "-iex",
                   "set print frame-arguments none", executable, "-p", pid, "-ex", "backtrace"),
             parse_gdb, frames))
        note_obstacle(target, contained
                                  ? "for native frames in a container, install gdb on the host"
                                  : NO_DEBUGGER);
}

/* py-spy first reads the process without pausing it, which also works on a stopped process. That
 * can fail on a busy process whose frames move, so then py-spy is asked again with a pause. */
static void ask_python(struct target *target, struct strlist *frames)
{
    const char *pid = target->pid_text;
    double began = clock_now();
    if (!ask(target, NAMES("py-spy", "dump", "--nonblocking", "--json", "--pid", pid), parse_py_spy,
             frames)) {
        note_obstacle(target, NO_PY_SPY);
    } else if (frames->count == 0 && clock_now() - began < TOOL_TIME_LIMIT &&
               usage_state_of(target->pid) == STATE_RUNNING) {
        free(TAKE(target->obstacle));
        ask(target, NAMES("py-spy", "dump", "--json", "--pid", pid), parse_py_spy, frames);
    }
}

static bool frame_matches(const char *frame, const char *const *patterns)
{
    AUTO_FREE char *name = xstrndup(frame, strcspn(frame, " "));
    return text_matches_any(name, patterns);
}

/* The frames inside the outermost call to a library that waits by polling. */
static int count_restless(const struct strlist *frames)
{
    for (int i = frames->count - 1; i > 0; i--)
        if (frame_matches(frames->items[i],
                          NAMES("MPI_*", "PMPI_*", "mpi_*_", "pmpi_*", "nccl[A-Z]*", "cuda[A-Z]*",
                                "hip[A-Z]*", "shmem_*", "GOMP_barrier")))
            return i;
    return 0;
}

/* Of the native frames, those that the innermost Python function has called. */
static void combine(struct sample *sample, const struct strlist *native,
                    const struct strlist *python)
{
    SCOPED(strlist) frames = {0};
    for (int i = 0; i < native->count; i++) {
        const char *frame = native->items[i];
        if (python->count > 0 && frame_matches(frame, NAMES("*PyEval_*", "*PyObject_*[Cc]all*",
                                                            "cfunction_*", "method_vectorcall*")))
            break;
        if (frame_matches(frame, NAMES("__libc_start_*", "_start")))
            break;
        strlist_add(&frames, frame + text_starts_with(frame, "PMPI_"));
        if (frame_matches(frame, NAMES("main")))
            break;
    }
    sample->restless_frames = python->count ? frames.count : count_restless(&frames);
    strlist_extend(&frames, python->items);
    sample->frames = strlist_join(&frames, "\n");
}

void stack_take(struct sample *sample, double deadline)
{
    int pid = sample->pid;
    AUTO_FREE char *executable = proc_executable(pid);
    AUTO_FREE char *search_path = search_path_for(pid, executable);
    struct target target = {.pid = pid,
                            .executable = executable,
                            .search_path = search_path,
                            .deadline = deadline,
                            .python = strstr(basename(executable), "python") != NULL};
    snprintf(target.pid_text, sizeof(target.pid_text), "%d", pid);
    SCOPED(strlist) python = {0};
    SCOPED(strlist) native = {0};
    if (target.python)
        ask_python(&target, &python);

    /* A debugger would wait for as long as the kernel does. */
    if (usage_state_of(pid) == STATE_IN_KERNEL) {
        SCOPED(buffer) function = proc_read_file(pid, "wchan");
        strlist_addf(&native, "%s (kernel)", function.length > 1 ? function.data : "?");
    } else {
        ask_native(&target, python.count > 0, &native);
    }
    combine(sample, &native, &python);
    sample->obstacle = target.obstacle;
}

void stack_list_obstacles(const char *search_path, struct strlist *obstacles)
{
    if (!program_is_installed("py-spy", search_path))
        strlist_add(obstacles, NO_PY_SPY);
    if (!program_is_installed("eu-stack", search_path) && !program_is_installed("gdb", search_path))
        strlist_add(obstacles, NO_DEBUGGER);
    const char *rule = geteuid() == 0 ? NULL : yama_obstacle();
    if (rule)
        strlist_add(obstacles, rule);
}
