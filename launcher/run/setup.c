#include "run/setup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/registry.h"
#include "run/launcher/choice.h"
#include "run/launcher/mpi_library.h"
#include "util/address.h"
#include "util/file.h"

char *setup_own_shim(void)
{
    return path_of_own_file("dlaunch-shim", "dlaunch-shim");
}

static int find_shim(struct setup *setup, struct error *error)
{
    const char *named = setup->job->launcher.shim;
    setup->shim = named ? xstrdup(named) : setup_own_shim();
    if (!setup->shim)
        return fail(error, EXIT_INTERNAL,
                    "dlaunch-shim is not in the folder of dlaunch\n"
                    "  install both together, or give its path as launcher.shim");
    return 0;
}

static int find_address(struct setup *setup, struct error *error)
{
    const char *interface = setup->job->network.interface;
    if (!interface)
        return 0;
    SCOPED(interfaces) chosen = {0};
    interfaces_list(&chosen, interface);
    if (chosen.addresses.count == 0) {
        AUTO_FREE char *lack = interfaces_explain_lack(interface);
        return fail(error, EXIT_INTERNAL, "on %s, %s", this_host_name(), lack);
    }
    setup->interface = xstrdup(chosen.names.items[0]);
    setup->address = xstrdup(chosen.addresses.items[0]);
    return 0;
}

void setup_plug_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close_on_return(&fd);
}

struct setup *setup_create(const struct job *job, const struct allocation *allocation,
                           struct error *error)
{
    AUTO(setup) *setup = xcalloc(1, sizeof(*setup));
    *setup = (struct setup){.job = job, .allocation = allocation, .job_id = registry_new_id()};
    setup_plug_closed_streams();
    strlist_extend(&setup->env, environ);
    forwarding_drop_identity(&setup->env);
    if (mpi_library_of_job(&setup->library, job, &setup->env, error) < 0 ||
        find_shim(setup, error) < 0 || find_address(setup, error) < 0)
        return NULL;
    setup->launcher = launcher_choose(&job->launcher, &setup->library, allocation, error);
    return setup->launcher ? TAKE(setup) : NULL;
}

void setup_destroy(struct setup *setup)
{
    if (!setup)
        return;
    strlist_clear(&setup->env);
    mpi_library_clear(&setup->library);
    launcher_destroy(setup->launcher);
    free(setup->shim);
    free(setup->interface);
    free(setup->address);
    free(setup->job_id);
    free(setup);
}
