#include "jobmaps/pmix_library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/proc.h"
#include "util/text.h"

/* Unless it was built with an outside PMIx, Open MPI 4 has one inside a component, or inside
 * libopen-pal if it has no components. Some releases rename the functions there. */
static const char *const *const file_names =
    NAMES("libpmix.so*", "mca_pmix_pmix3x.so", "libopen-pal.so*");
static const char *const name_prefixes[] = {"", "OPAL_MCA_PMIX3X_"};

static void *find_function(void *file, const char *name)
{
    void *function = NULL;
    for (size_t i = 0; !function && i < LENGTH_OF(name_prefixes); i++) {
        AUTO_FREE char *symbol = xasprintf("%s%s", name_prefixes[i], name);
        function = dlsym(file, symbol);
    }
    return function;
}

/* Global, because PMIx loads components of its own that expect its symbols. Bound at once, so that
 * a library that does not fit those already loaded fails here, and not in a later call. */
static bool load_file(struct pmix_library *library, const char *path)
{
    void *file = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!file)
        return false;
    struct pmix_library found = {find_function(file, "PMIx_Init"), find_function(file, "PMIx_Get"),
                                 find_function(file, "PMIx_Finalize"),
                                 find_function(file, "PMIx_Error_string")};
    if (!found.init || !found.get || !found.finalize || !found.error_string) {
        dlclose(file);
        return false;
    }
    *library = found;
    return true;
}

static bool load_as_process_has(struct pmix_library *library, pid_t pid)
{
    SCOPED(strlist) files = proc_mapped_files(pid);
    for (const char *const *name = file_names; *name; name++)
        FOR_EACH (path, files.items, files.count)
            if (text_matches_any(basename(*path), NAMES(*name)) && load_file(library, *path))
                return true;
    return false;
}

/* The server is the nearest ancestor that has PMIx, and is not a wrapper within this job. Its
 * library is of the right version, and is often in no path of the loader's. Under sudo, another
 * user must not choose what is loaded. */
static bool load_as_launcher_has(struct pmix_library *library, const char *job)
{
    AUTO_FREE char *in_job = xasprintf("PMIX_NAMESPACE=%s", job);
    for (pid_t pid = getppid(); proc_is_ours(pid); pid = proc_read(pid).parent)
        if (!proc_has_variable(pid, in_job) && load_as_process_has(library, pid))
            return true;
    return false;
}

int pmix_library_load(struct pmix_library *library, const char *job, struct error *error)
{
    /* One that LD_PRELOAD has brought comes first, since a second would mix with it. */
    if (load_as_process_has(library, getpid()) || load_as_launcher_has(library, job) ||
        load_file(library, "libpmix.so.2"))
        return 0;
    const char *reason = dlerror();
    return fail(error, EXIT_INTERNAL,
                "the launcher serves its job map through PMIx, but no PMIx library can be loaded: "
                "%s\n"
                "  add the folder of libpmix.so.2 to LD_LIBRARY_PATH, or let dlaunch start and "
                "place the ranks",
                reason ? reason : "libpmix.so.2 lacks PMIx's functions");
}
