#include "inspect/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "inspect/format.h"
#include "util/file.h"
#include "util/siphash.h"

/* ID.live becomes ID.ended, so that pruning need read no file. */
#define LIVE ".live"
#define ENDED ".ended"
#define REPORT ".report"

enum { ENDED_KEPT = 100, PRUNING_SLACK = 20, DAY = 24 * 3600, LIVE_DAYS_KEPT = 365 };

void job_entry_clear(struct job_entry *entry)
{
    char *texts[] = {entry->id,      entry->name,        entry->host,        entry->scheduler_id,
                     entry->logs,    entry->cause,       entry->origin,      entry->batch_system,
                     entry->cluster, entry->output_stem, entry->output_file, entry->sweep};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        free(texts[i]);
    strlist_clear(&entry->addresses);
    *entry = (struct job_entry){0};
}

char *registry_new_id_file(const char *id)
{
    AUTO_FREE char *name = xasprintf("jobs/%s.requeued", id);
    return path_of_user_file(USER_STATE, name);
}

double registry_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

long long registry_network(void)
{
    struct stat status;
    return stat("/proc/self/ns/net", &status) == 0 ? (long long)status.st_ino : 0;
}

/* Another user's folder, as under sudo, is left alone. */
static int open_folder(bool create)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    bool has_state = state && *state == '/';
    if (!has_state && (!home || *home != '/'))
        return -1;
    AUTO_FREE char *parent =
        has_state ? xasprintf("%s/dlaunch", state) : xasprintf("%s/.local/state/dlaunch", home);
    AUTO_FREE char *path = xasprintf("%s/jobs", parent);
    struct stat status;
    if (create && access(path, F_OK) < 0 &&
        (has_state || (stat(home, &status) == 0 && status.st_uid == geteuid())) &&
        make_folders(parent, &(struct error){0}) == 0)
        mkdir(path, 0700);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() ? take_fd(&fd) : -1;
}

static json_t *pack(const struct job_entry *entry)
{
    AUTO_FREE char *addresses = strlist_join(&entry->addresses, " ");
    AUTO_FREE char *secret =
        xasprintf("%016" PRIx64 " %016" PRIx64, entry->secret.key[0], entry->secret.key[1]);
    return json_pack(
        "{ss so so so so si si sf sf si so ss ss si si sI ss? si sb sb ss? so so sb sb sb so sI "
        "sb si ss?}",
        "id", entry->id, "name", format_json_text(entry->name), "host",
        format_json_text(entry->host), "scheduler_id", format_json_text(entry->scheduler_id),
        "logs", format_json_text(entry->logs), "ranks", entry->ranks, "hosts", entry->hosts,
        "began", entry->began, "ended", entry->ended, "exit_code", entry->exit_code, "cause",
        format_json_text(entry->cause), "secret", entry->ended > 0 ? "" : secret, "addresses",
        addresses, "port", entry->port, "most_ranks", entry->most_ranks, "network", entry->network,
        "origin", entry->origin, "round", entry->round, "setting_up", entry->setting_up, "warned",
        entry->warned, "batch_system", entry->batch_system, "cluster",
        format_json_text(entry->cluster), "output_stem", format_json_text(entry->output_stem),
        "has_tasks", entry->has_tasks, "cancelled", entry->cancelled, "nested", entry->nested,
        "output_file", format_json_text(entry->output_file), "output_start", entry->output_start,
        "output_is_whole", entry->output_is_whole, "variants", entry->variants, "sweep",
        entry->sweep);
}

/* Several processes may write one submission's entry, so each has a draft of its own. Returns the
 * draft's name, or NULL. */
static char *write_draft(int folder, const char *text)
{
    AUTO_FREE char *name = xasprintf(".%016" PRIx64, random_u64());
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && write_fully(fd, text, strlen(text)) == 0 && close(take_fd(&fd)) == 0)
        return TAKE(name);
    unlinkat(folder, name, 0);
    return NULL;
}

/* Renaming a file over another makes ext4 start to write it to disk, which holds up the job. An
 * exchange does not. A power cut may then lose the entry, so only a run under way uses it: that run
 * would not outlive the power cut either. */
static bool exchange_draft(int folder, const char *draft, const char *name)
{
    if (renameat2(folder, draft, folder, name, RENAME_EXCHANGE) < 0)
        return false;
    unlinkat(folder, draft, 0);
    return true;
}

bool registry_write(const struct job_entry *entry)
{
    AUTO_CLOSE int folder = open_folder(true);
    if (folder < 0)
        return false;
    SCOPED(buffer) text = {0};
    format_json(&text, pack(entry), 0);
    AUTO_FREE char *draft = write_draft(folder, buffer_text(&text));
    AUTO_FREE char *live = xasprintf("%s" LIVE, entry->id);
    AUTO_FREE char *ended = xasprintf("%s" ENDED, entry->id);
    const char *name = entry->ended > 0 ? ended : live;
    bool is_run_under_way = entry->ended == 0 && !entry->batch_system;
    bool written = draft && ((is_run_under_way && exchange_draft(folder, draft, name)) ||
                             renameat(folder, draft, folder, name) == 0);
    if (draft && !written)
        unlinkat(folder, draft, 0);
    if (entry->ended > 0)
        unlinkat(folder, live, 0);
    else if (written && entry->batch_system) /* only a submission comes back to life */
        unlinkat(folder, ended, 0);
    return written;
}

/* The entry is written afterwards, so nobody who finds the job ended reads half of this file. */
void registry_write_report(const char *id, json_t *report)
{
    AUTO_CLOSE int folder = report ? open_folder(false) : -1;
    if (folder < 0)
        return;
    SCOPED(buffer) text = {0};
    format_json(&text, json_incref(report), JSON_COMPACT | JSON_REAL_PRECISION(9));
    AUTO_FREE char *name = xasprintf("%s" REPORT, id);
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && write_fully(fd, text.data, text.length) < 0)
        unlinkat(folder, name, 0);
}

json_t *registry_load_report(const char *id)
{
    AUTO_CLOSE int folder = open_folder(false);
    AUTO_FREE char *name = xasprintf("%s" REPORT, id);
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    SCOPED(buffer) text = {0};
    while (read_into(fd, &text) > 0)
        continue;
    return json_loads(buffer_text(&text), 0, NULL);
}

void registry_remove(const struct job_entry *entry)
{
    AUTO_CLOSE int folder = open_folder(false);
    AUTO_FREE char *live = xasprintf("%s" LIVE, entry->id);
    unlinkat(folder, live, 0);
}

bool registry_is_writable(void)
{
    AUTO_CLOSE int folder = open_folder(false);
    AUTO_FREE char *draft = write_draft(folder, "{}");
    return draft && unlinkat(folder, draft, 0) == 0;
}

bool registry_is_local(void)
{
    static const unsigned long XFS_MAGIC = 0x58465342; /* which older headers lack */
    AUTO_CLOSE int folder = open_folder(false);
    struct statfs system;
    unsigned long type = fstatfs(folder, &system) == 0 ? (unsigned long)system.f_type : 0;
    return type == EXT4_SUPER_MAGIC || type == XFS_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == TMPFS_MAGIC;
}

static void list_files(int folder, const char *suffix, struct strlist *names)
{
    struct dirent **files;
    int count = folder < 0 ? -1 : scandirat(folder, ".", &files, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *dot = strrchr(files[i]->d_name, '.');
        if (dot && strcmp(dot, suffix) == 0)
            strlist_add(names, files[i]->d_name);
        free(files[i]);
    }
    if (count >= 0)
        free(files);
}

static char *copy_text(const json_t *object, const char *key)
{
    return xstrdup_or_null(json_string_value(json_object_get(object, key)));
}

static enum job_state state_as_written(const struct job_entry *entry)
{
    if (entry->batch_system)
        return entry->ended > 0 ? JOB_DEQUEUED : JOB_PENDING;
    if (entry->ended > 0)
        return entry->exit_code < 0 ? JOB_KILLED : JOB_ENDED;
    return entry->setting_up ? JOB_SETTING_UP : JOB_RUNNING;
}

static bool unpack(struct job_entry *entry, json_t *object)
{
    const char *id, *name, *host, *secret, *addresses;
    if (json_unpack(object, "{ss ss ss si si sF sF si ss ss si s?i s?I}", "id", &id, "name", &name,
                    "host", &host, "ranks", &entry->ranks, "hosts", &entry->hosts, "began",
                    &entry->began, "ended", &entry->ended, "exit_code", &entry->exit_code, "secret",
                    &secret, "addresses", &addresses, "port", &entry->port, "most_ranks",
                    &entry->most_ranks, "network", &entry->network) < 0)
        return false;
    entry->id = xstrdup(id);
    entry->name = xstrdup(name);
    entry->host = xstrdup(host);
    entry->scheduler_id = copy_text(object, "scheduler_id");
    entry->logs = copy_text(object, "logs");
    entry->cause = copy_text(object, "cause");
    entry->sweep = copy_text(object, "sweep");
    entry->variants = (int)json_integer_value(json_object_get(object, "variants"));
    entry->origin = copy_text(object, "origin");
    entry->round = (int)json_integer_value(json_object_get(object, "round"));
    entry->setting_up = json_is_true(json_object_get(object, "setting_up"));
    entry->nested = json_is_true(json_object_get(object, "nested"));
    entry->warned = json_is_true(json_object_get(object, "warned"));
    entry->batch_system = entry->scheduler_id ? copy_text(object, "batch_system") : NULL;
    entry->cluster = copy_text(object, "cluster");
    entry->output_stem = copy_text(object, "output_stem");
    entry->output_file = copy_text(object, "output_file");
    entry->output_start = json_integer_value(json_object_get(object, "output_start"));
    entry->output_is_whole = json_is_true(json_object_get(object, "output_is_whole"));
    entry->has_tasks = json_is_true(json_object_get(object, "has_tasks"));
    entry->cancelled = json_is_true(json_object_get(object, "cancelled"));
    char *rest;
    entry->secret.key[0] = strtoull(secret, &rest, 16);
    entry->secret.key[1] = strtoull(rest, NULL, 16);
    strlist_split(&entry->addresses, addresses, " ");
    entry->state = state_as_written(entry);
    return true;
}

static bool read_entry(struct job_entry *entry, int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    SCOPED(buffer) text = {0};
    json_auto_t *object =
        read_into(fd, &text) > 0 ? json_loadb(text.data, text.length, 0, NULL) : NULL;
    return unpack(entry, object);
}

/* In this order, since the ended file is written before the live one is removed. */
static bool load(struct job_entry *entry, int folder, const char *id)
{
    AUTO_FREE char *live = xasprintf("%s" LIVE, id);
    AUTO_FREE char *ended = xasprintf("%s" ENDED, id);
    return read_entry(entry, folder, live) || read_entry(entry, folder, ended);
}

bool registry_load(struct job_entry *entry, const char *id)
{
    AUTO_CLOSE int folder = open_folder(false);
    return load(entry, folder, id);
}

static int latest_entry_first(const void *a, const void *b)
{
    double first = ((const struct job_entry *)a)->began;
    double second = ((const struct job_entry *)b)->began;
    return (first < second) - (first > second);
}

void registry_read(struct registry *registry)
{
    AUTO_CLOSE int folder = open_folder(false);
    SCOPED(strlist) names = {0};
    list_files(folder, LIVE, &names);
    list_files(folder, ENDED, &names);
    /* An entry that ends meanwhile can have both files for a moment, and must count once. */
    strlist_sort(&names, strcmp);
    for (int i = 0; i < names.count; i++) {
        *strrchr(names.items[i], '.') = '\0';
        struct job_entry entry = {0};
        bool repeated = i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0;
        if (!repeated && load(&entry, folder, names.items[i]))
            *ARRAY_ADD(registry->entries, registry->count) = entry;
    }
    if (registry->count > 1)
        qsort(registry->entries, (size_t)registry->count, sizeof(*registry->entries),
              latest_entry_first);
}

void registry_clear(struct registry *registry)
{
    for (int i = 0; i < registry->count; i++)
        job_entry_clear(&registry->entries[i]);
    free(registry->entries);
    *registry = (struct registry){0};
}

struct aged_file {
    const char *name;
    double written;
};

static int latest_file_first(const void *a, const void *b)
{
    double first = ((const struct aged_file *)a)->written;
    double second = ((const struct aged_file *)b)->written;
    return (first < second) - (first > second);
}

/* `dlaunch logs` needs every round of a job that is still in the queue. */
static bool is_round_of_live_job(int folder, const char *name)
{
    SCOPED(job_entry) run = {0};
    SCOPED(job_entry) origin = {0};
    return read_entry(&run, folder, name) && run.origin && load(&origin, folder, run.origin) &&
           job_is_live(&origin) && !origin.has_tasks;
}

/* Returns whether there were too many files. */
static bool prune(int folder, const char *suffix, double keep_after)
{
    SCOPED(strlist) names = {0};
    list_files(folder, suffix, &names);
    if (names.count <= ENDED_KEPT + PRUNING_SLACK)
        return false;
    AUTO_FREE struct aged_file *files = xcalloc((size_t)names.count, sizeof(*files));
    for (int i = 0; i < names.count; i++) {
        struct stat status = {0};
        fstatat(folder, names.items[i], &status, 0);
        files[i] = (struct aged_file){names.items[i], (double)status.st_mtim.tv_sec +
                                                          (double)status.st_mtim.tv_nsec / 1e9};
    }
    qsort(files, (size_t)names.count, sizeof(*files), latest_file_first);
    for (int i = ENDED_KEPT; i < names.count; i++) {
        const char *name = files[i].name;
        if (files[i].written >= keep_after || is_round_of_live_job(folder, name))
            continue;
        AUTO_FREE char *report =
            xasprintf("%.*s" REPORT, (int)(strlen(name) - strlen(suffix)), name);
        unlinkat(folder, report, 0);
        unlinkat(folder, name, 0);
    }
    return true;
}

void registry_prune(void)
{
    AUTO_CLOSE int folder = open_folder(false);
    if (prune(folder, ENDED, registry_now() + DAY))
        prune(folder, LIVE, registry_now() - (double)LIVE_DAYS_KEPT * DAY);
}
