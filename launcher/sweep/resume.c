#include "sweep/resume.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/format.h"
#include "run/output/logs.h"
#include "util/file.h"
#include "util/text.h"

#define HEADER "sweep.json"

/* These say where and for how long a variant may run, or how it is shown. They change no result. */
static const char *const *const harmless_keys =
    NAMES("name", "hosts", "*timeout", "grace", "restart*", "progress_files", "at_once", "spares",
          "min_nodes", "health_check", "network", "launcher", "output", "attach", "limits");

void earlier_sweep_clear(struct earlier_sweep *earlier)
{
    free(earlier->folder);
    free(earlier->snapshot);
}

int resume_note_run(const char *folder, const struct job_entry *run, const char *snapshot,
                    const struct revision *revision, struct error *error)
{
    SCOPED(buffer) text = {0};
    format_json(&text,
                json_pack("{ss si so ss so sf so ss? sb}", "format", "dlaunch-sweep", "version", 1,
                          "name", format_json_text(run->name), "job_id", job_key(run),
                          "scheduler_job_id", format_json_text(run->scheduler_id), "began",
                          run->began, "snapshot", format_json_text(snapshot), "git_commit",
                          *revision->commit ? revision->commit : NULL, "git_clean",
                          revision->is_clean),
                0);
    buffer_add_text(&text, "\n");
    AUTO_FREE char *path = path_join(folder, HEADER);
    return file_replace(path, file_write_text, text.data, error);
}

static bool says(const json_t *header, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(header, key));
    return value && text && strcmp(value, text) == 0;
}

enum closeness { UNRELATED, SAME_NAME, SAME_TEXT, SAME_FILE, SAME_SUBMISSION, SAME_SCHEDULERS_JOB };

/* The tasks of an array share their submission's id, but some systems give each round a new id of
 * their own. So the scheduler's id is the better sign. */
static enum closeness closeness(const json_t *header, const char *folder,
                                const struct resume_search *search)
{
    const struct job_entry *run = search->run;
    AUTO_FREE char *name = text_as_utf8(run->name);
    if (!says(header, "name", name))
        return UNRELATED;
    if (run->round > 0 && says(header, "scheduler_job_id", run->scheduler_id))
        return SAME_SCHEDULERS_JOB;
    bool is_task = run->scheduler_id && strpbrk(run->scheduler_id, "_[");
    if (run->round > 0 && !is_task && says(header, "job_id", job_key(run)))
        return SAME_SUBMISSION;
    if (!search->wanted)
        return UNRELATED;
    AUTO_FREE char *path = path_join(folder, SAVED_SWEEP);
    struct stat saved, given;
    if (search->job_file && stat(path, &saved) == 0 && stat(search->job_file, &given) == 0 &&
        file_is_same(&saved, &given))
        return SAME_FILE;
    SCOPED(buffer) text = {0};
    file_read(path, SAVED_SWEEP_SIZE_LIMIT, &text, &(struct error){0});
    return strcmp(buffer_text(&text), search->text) == 0 ? SAME_TEXT : SAME_NAME;
}

static double began_of(const json_t *header)
{
    return json_number_value(json_object_get(header, "began"));
}

struct earlier_sweep resume_find(struct resume_search search)
{
    const struct job *job = search.job;
    struct earlier_sweep earlier = {0};
    DIR *folders = job->output.dir && (search.wanted || search.run->round > 0)
                       ? opendir(job->output.dir)
                       : NULL;
    AUTO_FREE char *prefix = logs_folder_prefix(job->name);
    json_auto_t *best = NULL;
    enum closeness best_closeness = UNRELATED;
    for (const struct dirent *entry; folders && (entry = readdir(folders));) {
        AUTO_FREE char *folder = path_join(job->output.dir, entry->d_name);
        AUTO_FREE char *path = path_join(folder, HEADER);
        json_auto_t *header =
            text_starts_with(entry->d_name, prefix) ? json_load_file(path, 0, NULL) : NULL;
        enum closeness near = closeness(header, folder, &search);
        bool is_later =
            near != UNRELATED && near == best_closeness && began_of(header) > began_of(best);
        if (near <= best_closeness && !is_later)
            continue;
        best_closeness = near;
        json_decref(best);
        best = TAKE(header);
        replace_text(&earlier.folder, folder);
    }
    if (folders)
        closedir(folders);
    const char *commit = json_string_value(json_object_get(best, "git_commit"));
    earlier.snapshot = xstrdup_or_null(json_string_value(json_object_get(best, "snapshot")));
    snprintf(earlier.revision.commit, sizeof(earlier.revision.commit), "%s", commit ? commit : "");
    return earlier;
}

static bool is_same_tree(const struct node *a, const struct node *b)
{
    if (!a || !b || a->kind != b->kind || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++) {
        const struct node *child = a->children[i];
        if (!is_same_tree(child, child->key ? node_find(b, child->key) : b->children[i]))
            return false;
    }
    return !a->text || strcmp(a->text, b->text) == 0;
}

/* "env.LR", if that is where two mappings differ. */
static char *name_difference(const struct node *a, const struct node *b)
{
    for (int side = 0; side < 2 && b && a->kind == NODE_MAPPING && b->kind == NODE_MAPPING;
         side++) {
        const struct node *one = side ? b : a, *other = side ? a : b;
        for (int i = 0; i < one->count; i++)
            if (!is_same_tree(one->children[i], node_find(other, one->children[i]->key)))
                return xasprintf("%s.%s", a->key, one->children[i]->key);
    }
    return xstrdup(a->key);
}

/* All the keys of a variant, as a saved job has them. */
static int describe(struct document *keys, const struct sweep *sweep, int variant,
                    struct error *error)
{
    AUTO(job) *job = sweep_load_variant(sweep, variant, error);
    AUTO_FREE char *text = job ? job_to_yaml(job, error) : NULL;
    keys->source = text ? source_decode("job.yaml", text, strlen(text), error) : NULL;
    keys->root = keys->source ? node_from_yaml(keys->source, error) : NULL;
    return keys->root ? 0 : -1;
}

static int refuse(const char *what, int variant, const char *folder, struct error *error)
{
    return fail(error, EXIT_USAGE,
                "cannot resume: %.200s has changed since variant %d succeeded, and the results "
                "would be mixed\n  undo the change, or start afresh without --resume; the earlier "
                "sweep is in %s",
                what, variant, folder);
}

static int compare_keys(const struct sweep *before, const struct sweep *now, int variant,
                        const char *folder, struct error *error)
{
    SCOPED(document) old = {0};
    SCOPED(document) new = {0};
    if (describe(&old, before, variant, error) < 0 || describe(&new, now, variant, error) < 0)
        return -1;
    for (int side = 0; side < 2; side++) {
        const struct node *one = side ? old.root : new.root, *other = side ? new.root : old.root;
        for (int i = 0; i < one->count; i++) {
            const struct node *entry = one->children[i], *twin = node_find(other, entry->key);
            if (text_matches_any(entry->key, harmless_keys) || is_same_tree(entry, twin))
                continue;
            AUTO_FREE char *key = name_difference(entry, twin);
            return refuse(key, variant, folder, error);
        }
    }
    return 0;
}

/* Which columns have a value. A key that a variant leaves out comes from the job. */
static uint64_t pattern_of(const struct sweep *sweep, int variant)
{
    uint64_t pattern = 0;
    for (int column = 0; column < sweep->column_count; column++)
        pattern |= (uint64_t)(sweep_value(sweep, variant, column) != NULL) << column;
    return pattern;
}

struct patterns {
    uint64_t *items;
    int count;
};

static void patterns_clear(struct patterns *patterns)
{
    free(patterns->items);
}

static bool is_new_pattern(struct patterns *seen, uint64_t pattern)
{
    FOR_EACH (known, seen->items, seen->count)
        if (*known == pattern)
            return false;
    *ARRAY_ADD(seen->items, seen->count) = pattern;
    return true;
}

/* Loading a variant takes time. Where its values are as they were, one variant shows whether the
 * rest of the job is too. */
int resume_take_over(struct sweep_record *record, const char *folder, struct error *error)
{
    const struct sweep *now = record->sweep;
    AUTO(sweep) *before = record_load_sweep(folder, error);
    if (!before)
        return -1;
    AUTO(sweep_record) *earlier = record_create(before);
    record_load_variants(earlier, folder);
    SCOPED(patterns) compared = {0};
    for (int variant = 0; variant < before->count; variant++) {
        struct variant *entry = &earlier->variants[variant];
        if (entry->state != VARIANT_SUCCEEDED)
            continue;
        if (variant >= now->count)
            return refuse("the list of variants", variant, folder, error);
        AUTO_FREE char *old = sweep_describe_variant(before, variant);
        AUTO_FREE char *new = sweep_describe_variant(now, variant);
        bool is_doubtful =
            strcmp(old, new) != 0 || is_new_pattern(&compared, pattern_of(now, variant));
        if (is_doubtful && compare_keys(before, now, variant, folder, error) < 0)
            return -1;
        record_set_state(record, variant, VARIANT_SUCCEEDED);
        record->variants[variant] = *entry;
        entry->hosts = entry->result = entry->cause = NULL;
    }
    return 0;
}
