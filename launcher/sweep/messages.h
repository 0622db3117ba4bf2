/* What a sweep and its agents say to each other. The connection carries only the numbers of
 * variants, with their CPUs and GPUs. What a variant runs is in the agent's orders, which go
 * through the launcher as a variable. */
#pragma once

#include "protocol/dial.h"
#include "sweep/runner.h"

#define AGENT_ORDERS_VARIABLE "DLAUNCH_SWEEP_ORDERS"

/* `dlaunch OPTION` is an agent. */
#define AGENT_OPTION "--sweep-agent"

enum sweep_message {
    /* From an agent. */
    AGENT_HELLO,  /* struct agent_hello, then struct hardware */
    AGENT_CLAIMS, /* those of other jobs on its host: after the hello, and as an answer */
    AGENT_ENDED,  /* a variant, then struct variant_outcome */
    /* To it. */
    SWEEP_START,  /* struct variant_start */
    SWEEP_SIGNAL, /* a variant and a signal */
    SWEEP_ASK,    /* for the claims */
};

/* Owns what it has unpacked, but is never freed: an agent needs it to its end. */
struct agent_orders {
    struct front_end_address sweep_address;
    int host_index;
    struct sweep_setting setting;
    char *text; /* of the sweep; NULL if that is too long, and must be read from the record */
    char *shared_folder; /* by which the agent tells whether it sees the sweep's files */
    uint64_t inode;      /* of that folder */
    struct strlist launcher_variables; /* the names of those that the user has set */
};

/* The caller frees the text. */
char *agent_orders_encode(struct agent_orders *orders);
int agent_orders_decode(struct agent_orders *orders, const char *text, struct error *error);

/* Whether orders can hold a sweep with that text. */
bool agent_orders_can_hold(const char *text);

struct agent_hello {
    int host_index;
    const char *name;
    bool has_sweep, sees_files;
    const char *cpus, *gpus;
};

void agent_hello_transfer(struct wire *wire, struct agent_hello *hello);

/* A share of one host. */
struct variant_start {
    int variant;
    int rank_count;
    bool is_unbound;
    struct host host;        /* without its name */
    const char *cpus, *gpus; /* NULL for all */
};

void variant_start_transfer(struct wire *wire, struct variant_start *start);
void variant_outcome_transfer(struct wire *wire, struct variant_outcome *outcome);
