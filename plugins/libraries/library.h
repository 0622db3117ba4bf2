/* A library plugin knows one kind of MPI library: how to recognise it in a program, how it must be
 * started, and what it reads and prints. */
#pragma once

#include "util/strlist.h"
#include "util/text.h"

/* What a library has printed as it ends the job. */
struct abort_notice {
    enum abort_reason { ABORT_UNEXPLAINED, ABORT_CALLED, ABORT_ON_ERROR } reason;
    int rank; /* in MPI_COMM_WORLD, as far as the notice tells */
    int code; /* or NO_NUMBER */
};

/* Names the job that a PMIx launcher has started a process in. */
#define PMIX_JOB_VARIABLE "PMIX_NAMESPACE"

/* If the launcher has not prepared for a library, MPI_Init falls back on a socket or a file that
 * variables name. The shim names its own, which are the hooks. The library waits at a hook, so the
 * shim can stop the program before it runs as a job of one rank. */
struct init_hooks {
    int socket;            /* inherited; for a library that is started by PMI */
    const char *file;      /* empty; for one that is started by PMIx */
    const char *inherited; /* the same file, by a name that holds inside a container */
    bool always;           /* no MPI program may run, whatever the launcher has prepared */
};

struct mpi_kind {
    const char *name;
    const char *title;    /* as in messages */
    const char *launcher; /* the flavour that comes with it */
    /* How it learns its rank. With another, it runs as so many jobs of one rank. */
    enum { STARTED_BY_PMI, STARTED_BY_PMIX, STARTED_BY_CRAY_PMI } started_by;
    /* The index of this library among the files that a program loads, or -1. */
    int (*find)(const struct strlist *files, int *major);

    /* The rest is optional. */
    void (*add_init_hooks)(const struct init_hooks *hooks, struct strlist *rank_env);
    void (*remove_init_hooks)(struct strlist *env); /* those that are not dropped as identity */
    bool (*read_abort)(const char *text, struct abort_notice *notice);
    const char *closed_hook_text; /* what it prints if a parent has closed its hook */
    int lost_peer_code;           /* with which it exits when a peer has gone */
    const char *misuse_text;      /* what it prints when that code is the program's own fault */
    /* Variables that hold it to one network interface, given by name; and one that leaves
     * interfaces out, which must not be set beside them. */
    const char *const *interface_variables;
    const char *exclusion_variable;
    const char *yield_variable; /* set to 1, it keeps a waiting rank from spinning */
};

extern const struct mpi_kind openmpi_library;
extern const struct mpi_kind mpich_library;
extern const struct mpi_kind intelmpi_library;
extern const struct mpi_kind cray_mpich_library;

/* NULL if no kind has that name. */
const struct mpi_kind *mpi_kind_named(const char *name);

/* Calls that need something of the launcher. */
enum { CALLS_SPAWN = 1, CALLS_SPLIT_TYPE = 2, CALLS_GET_ATTR = 4 };

/* The MPI library that a program loads. */
struct mpi_library {
    const struct mpi_kind *kind; /* NULL when none is known */
    int major;                   /* 0 when the version does not show */
    char *path;
    unsigned calls; /* those seen in the program */
    bool guessed;   /* from a script, which may never run that program */
};

/* Returns whether one of `files` is an MPI library, and fills in `library` if so. */
bool mpi_library_recognise(struct mpi_library *library, const struct strlist *files);
void mpi_library_clear(struct mpi_library *library);

/* "Open MPI 4 (PATH)". The caller frees it. */
char *mpi_library_describe(const struct mpi_library *library);

void mpi_add_init_hooks(const struct init_hooks *hooks, struct strlist *rank_env);

/* For a job that a rank starts: takes that rank's hooks out of `env`. */
void mpi_remove_init_hooks(struct strlist *env);

/* The library whose words in `text` show that it found its hook closed, or NULL. */
const struct mpi_kind *mpi_read_closed_hook(const char *text);

/* Whether `text` holds any library's notice of an MPI_Abort or a fatal error. The second function
 * also says what is in the notice. */
bool mpi_has_abort_notice(const char *text);
bool mpi_read_abort(const char *text, struct abort_notice *notice);

/* Holds any MPI library to `interface`. What the user has set stands, unless told to `insist`. */
void mpi_confine_network(struct strlist *env, const char *interface, bool insist);

/* The CALLS_ flags for a C or Fortran program's own symbols, and for a Python script's text. */
unsigned mpi_calls_of_program(const char *program);
unsigned mpi_calls_of_python(const char *text);

/* Whether the program is linked to an MPI library, under this process's environment. */
bool program_uses_mpi(const char *program);

/* For plugins: the index of a file whose name starts with one of `prefixes`, or -1. Earlier
 * prefixes win. */
int library_named(const struct strlist *files, const char *const *prefixes);
