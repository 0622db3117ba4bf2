#include "launchers/default_hosts.h"

#include <string.h>

#include "util/env.h"
#include "util/text.h"

/* A launcher takes the first of its rows that is set. */
static const struct host_variable {
    const char *name;
    const struct flavour *flavour;
    int first_major, last_major;
    bool is_list;          /* of hosts; the others name a hostfile */
    const char *user_file; /* in the home folder; it sets what the environment does not */
} variables[] = {
    {"OMPI_MCA_orte_default_dash_host", &openmpi_flavour, 0, 4, true, ".openmpi/mca-params.conf"},
    {"OMPI_MCA_orte_default_hostfile", &openmpi_flavour, 0, 4, false, ".openmpi/mca-params.conf"},
    {"PRTE_MCA_prte_default_hostfile", &openmpi_flavour, 5, INT_MAX, false,
     ".prte/mca-params.conf"},
    {"I_MPI_HYDRA_HOST_FILE", &intelmpi_flavour, 0, INT_MAX, false, NULL},
    {"HYDRA_HOST_FILE", &intelmpi_flavour, 0, INT_MAX, false, NULL},
    {"HYDRA_HOST_FILE", &mpich_flavour, 0, INT_MAX, false, NULL},
};

/* The file has lines of `name = value`, with no prefix before the name. The last one counts. */
static char *read_user_file(const struct host_variable *variable, const char *home)
{
    struct error ignored;
    AUTO_FREE char *path = xasprintf("%s/%s", home, variable->user_file);
    AUTO(source) *file = source_read(path, HOSTFILE_SIZE_LIMIT, &ignored);
    if (!file)
        return NULL;
    SCOPED(strlist) lines = {0};
    strlist_split(&lines, file->text, "\n");
    for (int i = lines.count - 1; i >= 0; i--) {
        SCOPED(strlist) words = {0};
        strlist_split(&words, lines.items[i], " \t=");
        if (words.count && strcmp(words.items[0], text_after(variable->name, "_MCA_")) == 0)
            return xstrdup(words.count > 1 ? words.items[1] : "");
    }
    return NULL;
}

/* NULL also for Open MPI's way of turning a site's default off. The caller frees the result. */
static char *value_of(const struct host_variable *variable, const struct strlist *env)
{
    const char *set = env_get(env, variable->name), *home = env_get(env, "HOME");
    AUTO_FREE char *in_file =
        !set && home && variable->user_file ? read_user_file(variable, home) : NULL;
    const char *value = set ? set : in_file;
    return value && *value && strcmp(value, "none") != 0 ? xstrdup(value) : NULL;
}

bool default_hosts_are_set(const struct strlist *env)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++) {
        AUTO_FREE char *value = value_of(&variables[i], env);
        if (value)
            return true;
    }
    return false;
}

static bool has_only_comments(const char *text)
{
    while (*(text += strspn(text, " \t\n")) == '#')
        text = strchrnul(text, '\n');
    return !*text;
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
    return variable->flavour == launcher->flavour && launcher->major >= variable->first_major &&
           launcher->major <= variable->last_major;
}

int default_hosts_read(const struct launcher *launcher, const struct strlist *env,
                       struct host_set *hosts, const char **variable, struct error *error)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++) {
        AUTO_FREE char *value = value_of(&variables[i], env);
        if (!value || !is_read_by(&variables[i], launcher))
            continue;
        *variable = variables[i].name;
        if ((variables[i].is_list ? host_set_parse : read_hostfile)(hosts, value, error) == 0)
            return 0;
        error_append(error, "\n  the job names no hosts, so they come from %s", *variable);
        if (!env_get(env, *variable))
            return error_append(error, ", as set in ~/%s", variables[i].user_file);
        return error_append(error, ": correct or unset it");
    }
    return 0;
}

void default_hosts_hide(struct strlist *env)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++)
        env_unset(env, variables[i].name);
}
