#include "environment/forwarding.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "environment/identity.h"
#include "launchers/launcher.h"
#include "util/address.h"
#include "util/env.h"
#include "util/text.h"

/* True only on the caller's host, or only in its login session there. */
static const char *const host_variables[] = {
    "HOSTNAME",
    "HOST",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "TMPDIR",
    "TMP",
    "TEMP",
    "SSH_*",
    "XDG_SESSION_*",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "KRB5CCNAME",
    NULL,
};

/* The caller's shell keeps these for itself. */
static const char *const shell_variables[] = {"_", "PWD", "OLDPWD", "SHLVL", NULL};

/* What any login has, so that taking it away would take the host's own too. */
static const char *const login_variables[] = {
    "PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", NULL,
};

static const char *const device_lists[] = {"*_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                           "ZE_AFFINITY_MASK", NULL};

static const char *const search_paths[] = {"PATH", "LD_LIBRARY_PATH", NULL};

void forwarding_drop_identity(struct strlist *env)
{
    identity_forget(env);
    mpi_remove_init_hooks(env);
    for (int i = 0; flavours[i]; i++)
        env_unset_matching(env, flavours[i]->identity_variables);
    for (int i = 0; schedulers[i]; i++)
        env_unset_matching(env, schedulers[i]->identity_variables);
}

/* Whether the scheduler gives each host a value of its own. */
static bool differs_by_host(const char *entry, const struct scheduler *scheduler)
{
    return scheduler &&
           (env_matches(entry, device_lists) || env_matches(entry, scheduler->host_variables));
}

void forwarding_select(struct forwarding *forwarding, const struct job *job,
                       const struct allocation *allocation, const struct strlist *env)
{
    const char *const *wanted = (const char *const *)job->forward_env.items;
    const char *const *always_wanted =
        allocation->scheduler ? allocation->scheduler->job_variables : device_lists;
    /* A line's launcher passes on what it would without dlaunch. The job's keys can only add. */
    bool only_adds = job_is_line(job);
    forwarding->origin = xstrdup(this_host_name());
    for (int i = 0; i < env->count; i++) {
        const char *entry = env->items[i];
        if (!strchr(entry, '=') || env_matches(entry, shell_variables))
            continue;
        AUTO_FREE char *name = env_name(entry);
        if (differs_by_host(entry, allocation->scheduler) &&
            strlist_find(&job->setup_exports, name) < 0)
            continue;
        bool unasked =
            allocation->unasked_variable && strcmp(name, allocation->unasked_variable) == 0;
        bool is_wanted = !unasked && (env_matches(entry, wanted) ||
                                      (!only_adds && env_matches(entry, always_wanted)));
        bool is_named = strlist_find(&job->forward_env, name) >= 0;
        if (is_wanted && !is_named && env_matches(entry, host_variables))
            strlist_add(&forwarding->at_origin, entry);
        else if (is_wanted)
            strlist_add(&forwarding->variables, entry);
        else if (!only_adds && (unasked || !env_matches(entry, login_variables)))
            strlist_add(&forwarding->withheld, name);
    }
}

void forwarding_clear(struct forwarding *forwarding)
{
    strlist_clear(&forwarding->variables);
    strlist_clear(&forwarding->withheld);
    strlist_clear(&forwarding->at_origin);
    free(TAKE(forwarding->origin));
}

/* Whether a launcher or a scheduler may have set the variable for this very rank. */
static bool is_set_by_launcher(const char *entry)
{
    if (launcher_may_set_variable(entry))
        return true;
    for (int i = 0; schedulers[i]; i++)
        if (env_matches(entry, schedulers[i]->step_variables))
            return true;
    return false;
}

/* The caller's entry as it is, and then whatever other folders the launcher's has. */
static void merge_search_path(struct strlist *env, const char *name, const char *callers)
{
    SCOPED(buffer) merged = {0};
    SCOPED(strlist) known = strlist_of_pieces(callers, ":");
    SCOPED(strlist) launchers = strlist_of_pieces(env_get(env, name), ":");
    buffer_add_text(&merged, callers);
    for (int i = 0; i < launchers.count; i++) {
        if (strlist_find(&known, launchers.items[i]) >= 0)
            continue;
        buffer_printf(&merged, "%s%s", merged.length ? ":" : "", launchers.items[i]);
        strlist_add(&known, launchers.items[i]);
    }
    env_set(env, name, buffer_text(&merged));
}

static void forward(struct strlist *env, const char *entry)
{
    AUTO_FREE char *name = env_name(entry);
    const char *callers = entry + strlen(name) + 1;
    const char *present = env_get(env, name);
    if (!present)
        strlist_add(env, entry);
    else if (strcmp(present, callers) == 0 || is_set_by_launcher(entry))
        return;
    else if (env_matches(entry, search_paths))
        merge_search_path(env, name, callers);
    else
        env_put(env, entry);
}

/* Each login has this folder under the same name, so the caller's value may be this host's too.
 * Programs have no default for it, and container runtimes keep their state there. */
static bool names_own_runtime_folder(const char *entry)
{
    static const char prefix[] = "XDG_RUNTIME_DIR=";
    struct stat folder;
    return text_starts_with(entry, prefix) && stat(entry + strlen(prefix), &folder) == 0 &&
           folder.st_uid == geteuid();
}

/* A launcher that passes on everything has put the caller's value in place of this host's. */
static void take_back(struct strlist *env, const char *entry)
{
    int index = strlist_find(env, entry);
    if (index >= 0 && !is_set_by_launcher(entry) && !names_own_runtime_folder(entry))
        strlist_remove(env, index);
}

void forwarding_apply(const struct forwarding *forwarding, struct strlist *env)
{
    for (int i = 0; i < forwarding->withheld.count; i++)
        if (!is_set_by_launcher(forwarding->withheld.items[i]))
            env_unset(env, forwarding->withheld.items[i]);
    for (int i = 0; i < forwarding->variables.count; i++)
        forward(env, forwarding->variables.items[i]);

    bool is_origin = forwarding->origin && strcmp(this_host_name(), forwarding->origin) == 0;
    for (int i = 0; i < forwarding->at_origin.count; i++)
        (is_origin ? forward : take_back)(env, forwarding->at_origin.items[i]);
}

static void transfer_entries(struct wire *wire, struct strlist *entries)
{
    wire_strlist(wire, entries);
    for (int i = 0; i < entries->count; i++)
        wire->failed |= !strchr(entries->items[i], '=');
}

void forwarding_transfer(struct wire *wire, struct forwarding *forwarding)
{
    transfer_entries(wire, &forwarding->variables);
    wire_strlist(wire, &forwarding->withheld);
    wire_optional_text(wire, &forwarding->origin);
    transfer_entries(wire, &forwarding->at_origin);
}
