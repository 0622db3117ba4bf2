#include "spec/load.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spec/draft.h"
#include "spec/expansion.h"
#include "spec/spelling.h"
#include "util/file.h"
#include "util/text.h"

#define DEFAULTS_FILE "dlaunch/defaults.yaml"

void document_clear(struct document *document)
{
    node_destroy(document->root);
    source_destroy(document->source);
}

/* Takes the source, which is NULL if it could not be read. */
static int document_parse(struct document *document, struct source *source, struct error *error)
{
    document->source = source;
    document->root = source ? node_from_yaml(source, error) : NULL;
    return document->root ? 0 : -1;
}

void job_request_clear(struct job_request *request)
{
    document_clear(&request->file);
    document_clear(&request->imported);
    document_clear(&request->site);
    document_clear(&request->user);
    free(request->folder);
    for (int i = 0; i < request->setting_count; i++)
        document_clear(&request->settings[i]);
    free(request->settings);
    strlist_clear(&request->args);
    strlist_clear(&request->line);
}

int job_request_read_file(struct job_request *request, const char *path, struct error *error)
{
    /* A batch script hands over its job on a descriptor, which can be read only once. */
    AUTO_FREE char *start = file_read_start(path);
    bool may_be_saved = text_starts_with(path, "/dev/fd/") ||
                        (start && text_starts_with(start, SAVED_SWEEP_KEY ":"));
    size_t limit = may_be_saved ? SAVED_SWEEP_SIZE_LIMIT : JOB_FILE_SIZE_LIMIT;
    if (document_parse(&request->file, source_read(path, limit, error), error) < 0)
        return -1;
    /* Otherwise the arguments that were meant for the file's command would be run as a command. */
    if (request->file.root->kind == NODE_MAPPING && request->file.root->count == 0)
        return fail(
            error, EXIT_USAGE,
            "the job file %s is empty: it has no keys\n"
            "  if a command such as dlaunch import was to write it, that command has failed",
            path);
    return 0;
}

int job_request_set_file(struct job_request *request, const char *name, const char *content,
                         size_t length, struct error *error)
{
    return document_parse(&request->file, source_decode(name, content, length, error), error);
}

int job_request_set_imported(struct job_request *request, const char *launcher, const char *text,
                             struct error *error)
{
    struct source *source = source_decode(launcher, text, strlen(text), error);
    return document_parse(&request->imported, source, error);
}

void job_request_set(struct job_request *request, const char *flag, const char *path,
                     struct node *value)
{
    struct document *setting = ARRAY_ADD(request->settings, request->setting_count);
    *setting = (struct document){source_of_flag(flag), node_create(NODE_MAPPING)};
    node_put(setting->root, path, value);
    node_attribute(setting->root, setting->source);
}

/* A variable's value stays text, whatever it starts with. */
static struct node *parse_assigned(const char *path, const char *text, struct error *error)
{
    bool is_variable = strncasecmp(path, "env.", strlen("env.")) == 0 || strcasestr(path, ".env.");
    bool is_swept = strncasecmp(path, "sweep.", strlen("sweep.")) == 0;
    if ((is_variable && !is_swept) || (text[0] != '[' && text[0] != '{'))
        return node_of_text(text);
    AUTO(source) *source = source_decode("--set", text, strlen(text), error);
    return source ? node_from_yaml(source, error) : NULL;
}

int job_request_assign(struct job_request *request, const char *assignment, struct error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment || equals - assignment > 256)
        return fail(error, EXIT_USAGE,
                    "--set takes KEY=VALUE, not \"%.80s\"\n  as in --set placement.map_by=node",
                    assignment);
    AUTO_FREE char *path = xstrndup(assignment, (size_t)(equals - assignment));
    struct node *value = parse_assigned(path, equals + 1, error);
    if (!value)
        return -1;
    job_request_set(request, "--set", path, value);
    return 0;
}

int job_request_export(struct job_request *request, const char *flag, const char *entry,
                       struct error *error)
{
    const char *equals = strchrnul(entry, '=');
    AUTO_FREE char *name = xstrndup(entry, (size_t)(equals - entry));
    const char *inherited = getenv(name);
    if (!*equals && !inherited)
        return fail(error, EXIT_USAGE, "%s: %.80s is not set\n  write %s %.80s=TEXT", flag, name,
                    flag, name);
    struct node *env = node_create(NODE_MAPPING);
    AUTO_FREE char *value = *equals ? xstrdup(equals + 1) : expansion_quote(inherited);
    node_add(env, name, node_of_text(value));
    job_request_set(request, flag, "env", env);
    return 0;
}

/* Where sysconfdir lies within the prefix, it moves with the programs. */
static char *site_defaults_path(void)
{
    const char *configured = SYSCONFDIR "/" DEFAULTS_FILE, *programs = BINDIR;
    if (!text_starts_with(configured, PREFIX "/") || !text_starts_with(programs, PREFIX "/"))
        return xstrdup(configured);
    /* conda rewrites these paths in the installed program, so the compiler must not count them. */
    const char *volatile prefix = PREFIX;
    SCOPED(buffer) relative = {0};
    for (const char *c = programs + strlen(prefix); *c; c++)
        if (c[0] == '/' && c[1] && c[1] != '/')
            buffer_add_text(&relative, "../");
    buffer_add_text(&relative, configured + strlen(prefix) + strlen("/"));
    return path_of_own_file(relative.data);
}

/* The key `defaults` is read before the others, because it decides which layers there are. */
static void note_use_of_defaults(const struct node *root, bool *used)
{
    for (int i = 0; root && root->kind == NODE_MAPPING && i < root->count; i++) {
        struct error reported_later;
        const struct key *key = key_find("defaults");
        if (spelled_alike(root->children[i]->key, key->name))
            field_read((struct field){key, used}, root->children[i], &reported_later);
    }
}

static int read_defaults(struct document *document, const char *path, struct error *error)
{
    if (!path || access(path, F_OK) != 0)
        return 0;
    return document_parse(document, source_read(path, JOB_FILE_SIZE_LIMIT, error), error);
}

static int find_defaults(struct document *site, struct document *user,
                         const struct job_request *request, struct error *error)
{
    bool used = true;
    note_use_of_defaults(request->file.root, &used);
    for (int i = 0; i < request->setting_count; i++)
        note_use_of_defaults(request->settings[i].root, &used);
    AUTO_FREE char *user_path = used ? path_of_user_file(USER_CONFIG, "defaults.yaml") : NULL;
    if (read_defaults(user, user_path, error) < 0)
        return -1;
    note_use_of_defaults(user->root, &used);
    AUTO_FREE char *site_path = used ? site_defaults_path() : NULL;
    return read_defaults(site, site_path, error);
}

int job_request_settle(struct job_request *request, struct error *error)
{
    if (!request->has_defaults && find_defaults(&request->site, &request->user, request, error) < 0)
        return -1;
    request->has_defaults = true;
    struct source *files[] = {request->site.source, request->user.source, request->file.source};
    for (size_t i = 0; i < LENGTH_OF(files); i++)
        if (files[i] && source_fix_folder(files[i], error) < 0)
            return -1;
    FOR_EACH (setting, request->settings, request->setting_count)
        if (source_fix_folder(setting->source, error) < 0)
            return -1;
    if (!request->folder)
        request->folder = source_resolve_path(NULL, ".", error);
    return request->folder ? 0 : -1;
}

static int apply_file(struct draft *draft, const struct document *file, enum layer layer,
                      struct error *error)
{
    if (!file->root)
        return 0;
    strlist_add(&draft->job.source_files, file->source->name);
    return draft_apply(draft, file->root, layer, error);
}

static int apply_imported(struct draft *draft, const struct document *imported, struct error *error)
{
    if (!imported->root)
        return 0;
    for (const struct key *key = keys; key->name; key++) {
        bool changes_line = key_places_ranks(key) ||
                            text_is_one_of(key->name, NAMES("launcher.args", "forward_env"));
        if (changes_line && key_applies(key, false))
            draft_forget(draft, key->name);
    }
    return draft_apply(draft, imported->root, LAYER_JOB_FILE, error);
}

static int check_commands(const struct job *job, const struct source *file, struct error *error)
{
    FOR_EACH (role, job->roles, job->role_count) {
        if (role->script || (role->args.count > 0 && *role->args.items[0]))
            continue;
        if (role->ranks > 0)
            return fail(error, EXIT_USAGE,
                        "the role \"%s\" has no command\n  give one to the role, or to the job",
                        role->name);
        if (file)
            return fail(error, EXIT_USAGE,
                        "%s has no command\n  add a line such as \"command: python train.py\"",
                        file->name);
        return fail(error, EXIT_USAGE,
                    "there is nothing to run\n  name a job file, or put a command after --");
    }
    return 0;
}

/* The job file's name without its ending. A job that has no file is named after its program. */
static char *default_name(const struct job *job, const struct source *file)
{
    const struct role *first = &job->roles[0];
    bool listed = !first->script && first->args.count > 0;
    char *const *words = listed ? first->args.items : job->launcher.line.items;
    const char *name = basename(file ? file->name : words && *words ? *words : "");
    const char *dot = strrchr(name, '.');
    return dot && dot > name ? xstrndup(name, (size_t)(dot - name)) : xstrdup(*name ? name : "job");
}

static int complete(struct draft *draft, const struct job_request *request, struct error *error)
{
    struct job *job = &draft->job;
    if (!draft->program.workdir)
        draft->program.workdir =
            source_resolve_path(NULL, request->folder ? request->folder : ".", error);
    const struct strlist *args = job_is_line(job) ? &(struct strlist){0} : &request->args;
    if (!draft->program.workdir || draft_make_roles(draft, args, error) < 0 ||
        draft_reconcile_roles(draft, error) < 0)
        return -1;
    job->is_named_after_launcher = !job->name && !request->file.source && job_is_line(job);
    if (!job->name)
        job->name = default_name(job, request->file.source);
    job->frameworks_stated = draft_origin(draft, "frameworks")->layer > 0;
    job->stdin_stated = draft_origin(draft, "stdin")->layer >= LAYER_JOB_FILE;
    if (request->command_optional || job_is_line(job))
        return 0;
    return check_commands(job, request->file.source, error);
}

/* Without a sweep, some keys would do nothing. */
static int apply_variant(struct draft *draft, const struct node *values, struct error *error)
{
    if (values)
        return draft_apply(draft, values, LAYER_VARIANT, error);
    const struct origin *sweep = draft_origin(draft, "sweep");
    if (draft->has_sweep && sweep->layer < LAYER_JOB_FILE)
        return fail_at(error, sweep->location, "sweep belongs in a job file, not in the defaults");
    if (draft->has_sweep)
        return fail_at(error, sweep->location,
                       "a sweep can only be run, planned or submitted, and not with a launcher's "
                       "line\n  to go on with the job alone, remove sweep");
    for (const char *const *name = NAMES("at_once", "batch.nodes"); *name && !sweep->layer; name++)
        if (draft_origin(draft, *name)->layer >= LAYER_JOB_FILE)
            return fail_at(error, draft_origin(draft, *name)->location,
                           "%s does nothing without sweep\n"
                           "  add the missing key, or remove this one",
                           *name);
    return 0;
}

struct job *job_load(const struct job_request *request, struct error *error)
{
    SCOPED(document) site = {0};
    SCOPED(document) user = {0};
    SCOPED(draft) draft = draft_start();
    const struct node *below = request->variant.below;
    if ((!request->has_defaults && find_defaults(&site, &user, request, error) < 0) ||
        (below && draft_apply(&draft, below, LAYER_SITE, error) < 0) ||
        apply_file(&draft, request->has_defaults ? &request->site : &site, LAYER_SITE, error) < 0 ||
        apply_file(&draft, request->has_defaults ? &request->user : &user, LAYER_USER, error) < 0 ||
        apply_imported(&draft, &request->imported, error) < 0 ||
        apply_file(&draft, &request->file, LAYER_JOB_FILE, error) < 0)
        return NULL;
    for (int i = 0; i < request->setting_count; i++)
        if (draft_apply(&draft, request->settings[i].root, LAYER_COMMAND_LINE, error) < 0)
            return NULL;
    if (apply_variant(&draft, request->variant.above, error) < 0 ||
        draft_take_line(&draft, &request->line, &request->args, error) < 0)
        return NULL;
    /* These two come now, since reconciling turns a hostfile and a rankfile into other keys. */
    STRLIST_ADD(&draft.job.source_files, draft.hostfile);
    STRLIST_ADD(&draft.job.source_files, draft.job.placement.layout);
    if (draft_reconcile(&draft, error) < 0 || complete(&draft, request, error) < 0)
        return NULL;
    struct job *job = xmemdup(&draft.job, sizeof(*job));
    draft.job = (struct job){0};
    return job;
}

struct job *job_from_yaml(const char *text, struct error *error)
{
    SCOPED(job_request) request = {0};
    job_request_set(&request, "--no-defaults", "defaults", node_of_text("false"));
    if (job_request_set_file(&request, "job.yaml", text, strlen(text), error) < 0)
        return NULL;
    return job_load(&request, error);
}
