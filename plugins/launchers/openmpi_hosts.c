/* The parameters are set as variables, since mpirun refuses a --mca that launcher.args repeats. */
#include "launchers/openmpi_hosts.h"

#include <string.h>

#include "util/address.h"
#include "util/env.h"

/* The dot at which Open MPI cuts a name, or NULL. It leaves addresses whole. */
static const char *domain_of(const char *name)
{
    bool is_address = strchr(name, ':') || !name[strspn(name, "0123456789.")];
    return is_address ? NULL : strchr(name, '.');
}

static bool short_name_leads_there(const char *name)
{
    AUTO_FREE char *short_name = xstrndup(name, strcspn(name, "."));
    SCOPED(strlist) meant = {0};
    SCOPED(strlist) reached = {0};
    address_resolve(short_name, &reached);
    if (reached.count == 0)
        return false;
    address_resolve(name, &meant);
    return meant.count == 0 || strlist_find(&meant, reached.items[0]) >= 0;
}

/* Open MPI cuts each name at its first dot. That is left so where it works, since ssh may know the
 * hosts by those short names alone. One host is looked up for each run of hosts in one domain. */
static bool needs_full_names(const struct host_set *hosts)
{
    const char *checked = "";
    for (int i = 0; i < hosts->count; i++) {
        const char *name = hosts->items[i].name;
        const char *domain = domain_of(name);
        if (!domain || strcmp(domain, checked) == 0 || host_names_match(name, this_host_name()))
            continue;
        if (!short_name_leads_there(name))
            return true;
        checked = domain;
    }
    return false;
}

/* Version 4 compresses the list of names, its own host's too. Its usual method refuses an
 * underscore, and overflows its stack on a long name. */
static bool is_hard_to_compress(const char *name)
{
    enum { LONGEST_NAME = 49 };
    return strchr(name, '_') || strlen(name) > LONGEST_NAME;
}

static bool needs_plain_list(const struct host_set *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        if (is_hard_to_compress(hosts->items[i].name))
            return true;
    return is_hard_to_compress(this_host_name());
}

void openmpi_prepare_for_hosts(const struct launch_request *request, struct launch_command *command)
{
    struct strlist *env = &command->env;
    bool prrte = request->launcher->major >= 5;
    if (needs_full_names(request->hosts))
        env_set_default(
            env, prrte ? "PRTE_MCA_prte_keep_fqdn_hostnames" : "OMPI_MCA_orte_keep_fqdn_hostnames",
            "1");
    if (!prrte && needs_plain_list(request->hosts))
        env_set_default(env, "OMPI_MCA_regx", "naive");
    /* Or it throws away what srun says, which alone tells why a daemon did not start. Version 5
     * heeds only the option. */
    if (request->allocation->scheduler == &slurm_scheduler)
        strlist_add(&command->argv, "--leave-session-attached");
}
