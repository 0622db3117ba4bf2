/* The table of MPI libraries, and what is asked of all of them. */
#include "libraries/library.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/env.h"
#include "util/file.h"
#include "util/linkage.h"

/* Intel's library and Cray's can have the file name of MPICH's, so they are asked first. */
static const struct mpi_kind *const kinds[] = {
    &openmpi_library, &intelmpi_library, &cray_mpich_library, &mpich_library, NULL,
};

const struct mpi_kind *mpi_kind_named(const char *name)
{
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++)
        if (strcmp((*kind)->name, name) == 0)
            return *kind;
    return NULL;
}

bool mpi_library_recognise(struct mpi_library *library, const struct strlist *files)
{
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++) {
        int major = 0;
        int index = (*kind)->find(files, &major);
        if (index >= 0) {
            *library = (struct mpi_library){
                .kind = *kind, .major = major, .path = xstrdup(files->items[index])};
            return true;
        }
    }
    return false;
}

void mpi_library_clear(struct mpi_library *library)
{
    free(TAKE(library->path));
}

char *mpi_library_describe(const struct mpi_library *library)
{
    return library->major
               ? xasprintf("%s %d (%s)", library->kind->title, library->major, library->path)
               : xasprintf("%s (%s)", library->kind->title, library->path);
}

static const struct {
    const char *symbol, *python;
    unsigned call;
} calls[] = {
    {"MPI_Comm_spawn", ".Spawn", CALLS_SPAWN},
    {"MPI_Comm_spawn", "MPIPoolExecutor", CALLS_SPAWN},
    {"MPI_Comm_split_type", ".Split_type", CALLS_SPLIT_TYPE},
    {"MPI_Comm_get_attr", "APPNUM", CALLS_GET_ATTR},
    {"MPI_Attr_get", "APPNUM", CALLS_GET_ATTR},
};

unsigned mpi_calls_of_program(const char *program)
{
    SCOPED(strlist) symbols = {0};
    linkage_list_symbols(program, "MPI_", &symbols);
    AUTO_FREE char *names = strlist_join(&symbols, " ");
    unsigned found = 0;
    for (size_t i = 0; i < LENGTH_OF(calls); i++)
        found |= strcasestr(names, calls[i].symbol) ? calls[i].call : 0;
    return found;
}

unsigned mpi_calls_of_python(const char *text)
{
    unsigned found = 0;
    for (size_t i = 0; i < LENGTH_OF(calls); i++)
        found |= strstr(text, calls[i].python) ? calls[i].call : 0;
    return found;
}

bool program_uses_mpi(const char *program)
{
    SCOPED(strlist) files = {0};
    linkage_list_libraries(program, environ, &files);
    SCOPED(mpi_library) library = {0};
    return mpi_library_recognise(&library, &files) ||
           library_named(&files, NAMES("libmpi.so")) >= 0;
}

void mpi_add_init_hooks(const struct init_hooks *hooks, struct strlist *rank_env)
{
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++)
        if ((*kind)->add_init_hooks)
            (*kind)->add_init_hooks(hooks, rank_env);
}

void mpi_remove_init_hooks(struct strlist *env)
{
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++)
        if ((*kind)->remove_init_hooks)
            (*kind)->remove_init_hooks(env);
}

bool mpi_has_abort_notice(const char *text)
{
    return mpi_read_abort(text, &(struct abort_notice){0});
}

bool mpi_read_abort(const char *text, struct abort_notice *notice)
{
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++)
        if ((*kind)->read_abort && (*kind)->read_abort(text, notice))
            return true;
    return false;
}

const struct mpi_kind *mpi_read_closed_hook(const char *text)
{
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++)
        if ((*kind)->closed_hook_text && strstr(text, (*kind)->closed_hook_text))
            return *kind;
    return NULL;
}

static bool has_infiniband(void)
{
    SCOPED(strlist) devices = paths_matching("/sys/class/infiniband/*");
    return devices.count > 0;
}

void mpi_confine_network(struct strlist *env, const char *interface, bool insist)
{
    void (*set)(struct strlist *, const char *, const char *) = insist ? env_set : env_set_default;
    for (const struct mpi_kind *const *kind = kinds; *kind; kind++) {
        const char *exclusion = (*kind)->exclusion_variable;
        if (exclusion && insist)
            env_unset(env, exclusion);
        if (exclusion && env_get(env, exclusion))
            continue;
        for (const char *const *name = (*kind)->interface_variables; name && *name; name++)
            set(env, *name, interface);
    }
    /* UCX, under several flavours, has one list for all devices: naming this turns RDMA off. */
    if (!has_infiniband())
        set(env, "UCX_NET_DEVICES", interface);
}

int library_named(const struct strlist *files, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        for (int i = 0; i < files->count; i++)
            if (text_starts_with(basename(files->items[i]), *prefixes))
                return i;
    return -1;
}
