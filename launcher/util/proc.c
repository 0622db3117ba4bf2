#include "util/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

enum { FILE_LIMIT = 64 << 20 };

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum { PARENT = 4, GROUP, SESSION, FLAGS = 9, MINOR_FAULTS, BEGAN = 22, RESIDENT = 24 };
enum { USER_TIME = 14, SYSTEM_TIME, REAPED_USER_TIME, REAPED_SYSTEM_TIME };
enum { CAUGHT_SIGNALS = 34, EXIT_STATUS = 52 };
enum { PF_FORKNOEXEC = 0x40 };

/* In a namespace that has kept its host's /proc, only "self" leads to this process. */
static char *path_for(pid_t pid, const char *name)
{
    return pid == getpid() ? xasprintf("/proc/self/%s", name) : xasprintf("/proc/%d/%s", pid, name);
}

static struct process read_stat(pid_t pid, const char *file, bool with_reaped)
{
    struct process process = {.pid = pid};
    AUTO_FREE char *path = path_for(pid, file);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[1024] = {0};
    if (fd < 0 || read(fd, line, sizeof(line) - 1) <= 0)
        return process;
    /* The line is "pid (name) state" and then numbers. The name may hold any character. */
    const char *name = strchr(line, '(');
    char *rest = strrchr(line, ')');
    if (!name || !rest)
        return process;
    snprintf(process.name, sizeof(process.name), "%.*s", (int)(rest - name - 1), name + 1);
    process.state = rest[2];
    rest += strlen(") S");
    uint64_t fields[EXIT_STATUS + 1];
    for (int field = PARENT; field <= EXIT_STATUS; field++)
        fields[field] = strtoull(rest, &rest, 10);
    process.parent = (pid_t)fields[PARENT];
    process.group = (pid_t)fields[GROUP];
    process.session = (pid_t)fields[SESSION];
    process.caught_signals = fields[CAUGHT_SIGNALS];
    process.exit_status = (int)fields[EXIT_STATUS];
    process.is_copy = fields[FLAGS] & PF_FORKNOEXEC;
    process.system_ticks = fields[SYSTEM_TIME] + (with_reaped ? fields[REAPED_SYSTEM_TIME] : 0);
    process.cpu_ticks =
        process.system_ticks + fields[USER_TIME] + (with_reaped ? fields[REAPED_USER_TIME] : 0);
    process.page_faults = fields[MINOR_FAULTS];
    process.began = fields[BEGAN];
    process.resident_pages = fields[RESIDENT];
    return process;
}

struct process proc_read(pid_t pid)
{
    return read_stat(pid, "stat", true);
}

struct process proc_read_thread(pid_t pid, pid_t thread)
{
    AUTO_FREE char *file = xasprintf("task/%d/stat", thread);
    return read_stat(pid, file, false);
}

double proc_seconds(uint64_t ticks)
{
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

/* The file has the two times in nanoseconds. A kernel that does not keep them shows zeros. */
bool proc_read_times(pid_t pid, pid_t thread, struct thread_times *times)
{
    AUTO_FREE char *name = xasprintf("task/%d/schedstat", thread);
    SCOPED(buffer) text = proc_read_file(pid, name);
    char *rest;
    double running = strtod(buffer_text(&text), &rest) / 1e9;
    if (running > 0)
        *times = (struct thread_times){running, strtod(rest, NULL) / 1e9};
    return running > 0;
}

/* The entries of a folder that are numbers. `*count` is -1 if the folder cannot be read. */
static int *list_numbers(const char *path, int *count)
{
    int *numbers = NULL;
    DIR *folder = opendir(path);
    *count = folder ? 0 : -1;
    if (!folder)
        return NULL;
    int number;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_to_int(entry->d_name, 0, INT_MAX, &number))
            *ARRAY_ADD(numbers, *count) = number;
    closedir(folder);
    return numbers;
}

pid_t *proc_threads(pid_t pid, int *count)
{
    AUTO_FREE char *path = path_for(pid, "task");
    return list_numbers(path, count);
}

pid_t *proc_children(pid_t pid, pid_t thread, int *count)
{
    AUTO_FREE char *name = xasprintf("task/%d/children", thread);
    SCOPED(buffer) text = proc_read_file(pid, name);
    pid_t *children = NULL;
    *count = text.data ? 0 : -1;
    char *rest = text.data;
    for (long child; rest && (child = strtol(rest, &rest, 10)) > 0;)
        *ARRAY_ADD(children, *count) = (pid_t)child;
    return children;
}

struct process *proc_list(int *count)
{
    int total;
    AUTO_FREE int *pids = list_numbers("/proc", &total);
    struct process *processes = NULL;
    *count = 0;
    for (int i = 0; i < total; i++) {
        struct process process = proc_read(pids[i]);
        if (process.state && process.state != 'Z' && process.pid != getpid())
            *ARRAY_ADD(processes, *count) = process;
    }
    return processes;
}

pid_t *proc_descendants(pid_t ancestor, const struct process *all, int total, int *count)
{
    pid_t *found = NULL;
    *count = 0;
    /* The list is not read at one instant, so a reused id could make a circle in it. */
    for (int next = -1; next < *count && *count < total; next++)
        for (int i = 0; i < total; i++)
            if (all[i].parent == (next < 0 ? ancestor : found[next]))
                *ARRAY_ADD(found, *count) = all[i].pid;
    return found;
}

pid_t proc_find_ancestor(const char *name)
{
    for (struct process above = proc_read(getppid()); above.state; above = proc_read(above.parent))
        if (strcmp(above.name, name) == 0)
            return above.pid;
    return 0;
}

bool proc_is_ours(pid_t pid)
{
    AUTO_FREE char *path = path_for(pid, "");
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

struct strlist proc_mapped_files(pid_t pid)
{
    SCOPED(buffer) maps = proc_read_file(pid, "maps");
    struct strlist files = {0};
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        /* A library has a line for each of its segments. */
        if (path && (files.count == 0 || strcmp(path, files.items[files.count - 1]) != 0))
            strlist_add(&files, path);
    }
    return files;
}

struct buffer proc_read_file(pid_t pid, const char *name)
{
    AUTO_FREE char *path = path_for(pid, name);
    struct buffer content = {0};
    file_read(path, FILE_LIMIT, &content, &(struct error){0});
    return content;
}

double proc_field(const struct buffer *file, const char *name)
{
    const char *text = buffer_text(file);
    size_t length = strlen(name);
    for (const char *found = text; (found = strstr(found, name)); found += length)
        if ((found == text || found[-1] == '\n') && found[length] == ':')
            return strtod(found + length + 1, NULL);
    return 0;
}

struct strlist proc_read_environment(pid_t pid)
{
    struct strlist env = {0};
    SCOPED(buffer) entries = proc_read_file(pid, "environ");
    for (size_t at = 0; at < entries.length; at += strlen(entries.data + at) + 1)
        strlist_add(&env, entries.data + at);
    return env;
}

bool proc_has_variable(pid_t pid, const char *start)
{
    SCOPED(strlist) env = proc_read_environment(pid);
    for (int i = 0; i < env.count; i++)
        if (text_starts_with(env.items[i], start))
            return true;
    return false;
}

char *proc_read_link(pid_t pid, const char *name)
{
    AUTO_FREE char *link = path_for(pid, name);
    char path[PATH_MAX] = {0};
    return xstrdup(readlink(link, path, sizeof(path) - 1) > 0 ? path : "");
}

char *proc_executable(pid_t pid)
{
    return proc_read_link(pid, "exe");
}

int *proc_descriptors(pid_t pid, int *count)
{
    AUTO_FREE char *path = path_for(pid, "fd");
    return list_numbers(path, count);
}

bool proc_stat_descriptor(pid_t pid, int fd, struct stat *status)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", pid, fd);
    return stat(path, status) == 0;
}

int proc_find_descriptor(pid_t pid, const struct stat *file)
{
    int count;
    AUTO_FREE int *descriptors = proc_descriptors(pid, &count);
    struct stat held;
    for (int i = 0; i < count; i++)
        if (proc_stat_descriptor(pid, descriptors[i], &held) && file_is_same(&held, file))
            return descriptors[i];
    return count < 0 ? DESCRIPTORS_HIDDEN : DESCRIPTOR_NONE;
}
