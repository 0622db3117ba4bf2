#include "launchers/default_hosts.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "spec/host_reader.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

/* Where a version of Open MPI looks for what its command line and the environment do not set. */
static const struct parameter_files {
    const char *user_file;       /* in the home folder */
    const char *folder_variable; /* names the site's folder, which has the next two */
    const char *site_file, *installed_hostfile;
} orte_files = {".openmpi/mca-params.conf", "OPAL_SYSCONFDIR", "openmpi-mca-params.conf",
                "openmpi-default-hostfile"},
  prte_files = {".prte/mca-params.conf", "PRTE_SYSCONFDIR", "prte-mca-params.conf",
                "prte-default-hostfile"};

/* A launcher takes the first of its rows that is set. */
static const struct host_variable {
    const char *name;
    const struct flavour *flavour;
    int first_major, last_major;
    bool is_list;                        /* of hosts; the others name a hostfile */
    const struct parameter_files *files; /* for a parameter of Open MPI's */
} variables[] = {
    {"OMPI_MCA_orte_default_dash_host", &openmpi_flavour, 0, 4, true, &orte_files},
    {"OMPI_MCA_orte_default_hostfile", &openmpi_flavour, 0, 4, false, &orte_files},
    {"PRTE_MCA_prte_default_hostfile", &openmpi_flavour, 5, INT_MAX, false, &prte_files},
    {"I_MPI_HYDRA_HOST_FILE", &intelmpi_flavour, 0, INT_MAX, false, NULL},
    {"HYDRA_HOST_FILE", &intelmpi_flavour, 0, INT_MAX, false, NULL},
    {"HYDRA_HOST_FILE", &mpich_flavour, 0, INT_MAX, false, NULL},
};

struct setting {
    char *value;
    char *origin; /* for messages */
};

static void setting_clear(struct setting *setting)
{
    free(setting->value);
    free(setting->origin);
    *setting = (struct setting){0};
}

static const char *parameter_of(const struct host_variable *variable)
{
    return text_after(variable->name, "_MCA_");
}

/* Replaces the setting, unless `value` is NULL. `place` is NULL for the environment. */
static void set(struct setting *setting, const struct host_variable *variable, const char *value,
                const char *place)
{
    if (!value)
        return;
    setting_clear(setting);
    setting->value = xstrdup(value);
    setting->origin =
        place ? xasprintf("%s in %s", parameter_of(variable), place) : xstrdup(variable->name);
}

static const char *find_in_options(const struct host_variable *variable,
                                   const struct strlist *words)
{
    for (int i = words->count - 1; i >= 0; i--) {
        char *const *word = words->items + i;
        if (i + 2 < words->count && env_matches(word[0], NAMES("-*mca")) &&
            strcmp(word[1], parameter_of(variable)) == 0)
            return word[2];
        if (!variable->is_list && env_matches(word[0], NAMES("-*default-hostfile")))
            return strchr(word[0], '=') ? strchr(word[0], '=') + 1 : word[1];
    }
    return NULL;
}

/* The file has lines of `name = value` or `--mca name value`. The last one counts. */
static void read_parameter_file(struct setting *setting, const struct host_variable *variable,
                                const char *folder, const char *name)
{
    AUTO_FREE char *path = folder ? path_join(folder, name) : NULL;
    AUTO_FREE char *text = path ? file_read_start(path) : NULL;
    if (!text || !strstr(text, parameter_of(variable)))
        return;
    SCOPED(strlist) lines = strlist_of_pieces(text, "\n");
    for (int i = 0; i < lines.count; i++) {
        SCOPED(strlist) words = strlist_of_pieces(lines.items[i], " \t=\"'");
        if (words.count && strcmp(words.items[0], parameter_of(variable)) == 0)
            set(setting, variable, words.count > 1 ? words.items[1] : "", path);
        else if (words.count && words.items[0][0] == '-')
            set(setting, variable, find_in_options(variable, &words), path);
    }
}

/* PREFIX/etc, or where Debian puts it. `program` and the result, which the caller frees, may be
 * NULL. */
static char *find_site_folder(const struct parameter_files *files, const char *program,
                              const struct strlist *env)
{
    AUTO_FREE char *path = program ? realpath(program, NULL) : NULL;
    if (!path)
        return NULL;
    if (env_get(env, files->folder_variable))
        return xstrdup(env_get(env, files->folder_variable));
    const char *prefix = dirname(dirname(path));
    return strcmp(prefix, "/usr") == 0 ? xstrdup("/etc/openmpi") : path_join(prefix, "etc");
}

static bool has_only_comments(const char *text)
{
    while (*(text += strspn(text, " \t\n")) == '#')
        text = strchrnul(text, '\n');
    return !*text;
}

/* Each source overrides those before it. */
static void find_parameter(struct setting *setting, const struct host_variable *variable,
                           const char *program, const struct strlist *args,
                           const struct strlist *env)
{
    const struct parameter_files *files = variable->files;
    const char *home = env_get(env, "HOME");
    AUTO_FREE char *site = find_site_folder(files, program, env);
    read_parameter_file(setting, variable, site, files->site_file);
    read_parameter_file(setting, variable, home, files->user_file);
    set(setting, variable, env_get(env, variable->name), NULL);
    set(setting, variable, find_in_options(variable, args), "launcher.args");

    if (setting->value && *setting->value) {
        AUTO_FREE char *given = TAKE(setting->value);
        bool is_in_home = home && text_starts_with(given, "~/");
        setting->value = is_in_home ? xasprintf("%s%s", home, given + 1) : TAKE(given);
    } else if (site && !variable->is_list) {
        AUTO_FREE char *path = path_join(site, files->installed_hostfile);
        AUTO_FREE char *text = file_read_start(path);
        setting_clear(setting);
        if (text && !has_only_comments(text))
            *setting = (struct setting){xstrdup(path), xstrdup(path)};
    }
}

/* False also for "none", which is Open MPI's way of turning a site's default off. */
static bool find_setting(struct setting *setting, const struct host_variable *variable,
                         const char *program, const struct strlist *args, const struct strlist *env)
{
    if (variable->files)
        find_parameter(setting, variable, program, args, env);
    else
        set(setting, variable, env_get(env, variable->name), NULL);
    return setting->value && *setting->value && strcmp(setting->value, "none") != 0;
}

char *default_hosts_find_any(const char *program, const struct strlist *args,
                             const struct strlist *env)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++) {
        SCOPED(setting) setting = {0};
        if (find_setting(&setting, &variables[i], program, args, env))
            return TAKE(setting.origin);
    }
    return NULL;
}

/* A default hostfile with no host in it, as Open MPI installs one, stands for this machine. */
static int read_hostfile(struct host_set *hosts, const char *path, struct error *error)
{
    AUTO(source) *hostfile = source_read(path, HOSTFILE_SIZE_LIMIT, error);
    if (!hostfile)
        return -1;
    return has_only_comments(hostfile->text) ? 0 : host_set_read_source(hosts, hostfile, error);
}

static bool is_read_by(const struct host_variable *variable, const struct launcher *launcher)
{
    bool suits_version = !launcher->major || (launcher->major >= variable->first_major &&
                                              launcher->major <= variable->last_major);
    return variable->flavour == launcher->flavour && suits_version;
}

int default_hosts_read(const struct launcher *launcher, const struct strlist *args,
                       const struct strlist *env, struct host_set *hosts, char **origin,
                       struct error *error)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++) {
        SCOPED(setting) setting = {0};
        if (!is_read_by(&variables[i], launcher) ||
            !find_setting(&setting, &variables[i], launcher->path, args, env))
            continue;
        *origin = TAKE(setting.origin);
        if ((variables[i].is_list ? host_set_parse : read_hostfile)(hosts, setting.value, error) ==
            0)
            return 0;
        return error_append(error,
                            "\n  the job names no hosts, so they come from %s: correct that, or "
                            "give -H localhost",
                            *origin);
    }
    return 0;
}

void default_hosts_hide(struct strlist *env)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++)
        env_unset(env, variables[i].name);
}
