/* The half of a scheduler plugin that submits jobs: its directives, and the commands to use. */
#pragma once

#include "spec/job.h"

/* What a job needs. Either `nodes` and `ranks_per_node` are known, or only `ranks` is, or the
 * hardware will decide how many ranks the `nodes` get. */
struct batch_request {
    const struct job *job;
    int nodes; /* with the spares, whose slots `ranks` counts too */
    int ranks_per_node;
    int ranks;
    int cpus_per_rank; /* at least 1 */
    int gpus_per_rank;
    int gpus_per_node; /* with `nodes`. Of whole hosts with no count, one rank's. */
    long memory_mib;   /* on each host, or 0 */
    long seconds;      /* 0 for the queue's own limit */
    bool whole_hosts;  /* the placement needs all of each host */
};

/* Something that the answer to a query holds once the job is out of the queue. */
struct batch_ending {
    const char *sign;
    const char *meaning;                                       /* follows "job 12" */
    enum { ENDING_OTHER, ENDING_CANCELLED, ENDING_HELD } kind; /* a held job is still queued */
};

/* Where each task of a job array has an id of its own, which would not show whose task it is. */
struct batch_array {
    const char *const *options; /* shell patterns: those in batch.extra that make an array */
    const char *id_pattern;     /* "ARRAY_INDEX" in an output path */
    const char *id_word;        /* the same in the script */
};

struct batch_system {
    const char *program;       /* on PATH wherever this system is installed */
    const char *site_variable; /* settles it where several are */
    bool runs_inside_others;   /* so that its being installed is the weakest of signs */

    /* Directives. Each option ends in the "=" or the space that comes before its value. */
    const char *prefix;
    const char *name_option;
    const char *queue_option;
    const char *account_option;
    const char *output_option;
    const char *mark_option; /* optional: attaches a NAME=VALUE that `query_mark` prints */
    const char *id_pattern;  /* the job's id in an output path; NULL to have the script redirect */
    bool output_lags;        /* it passes output on late, so the script writes to the file itself */
    bool has_escapes;        /* a backslash between double quotes makes any character text */
    /* These add the directives for hosts, CPUs and GPUs, and then all others, without the prefix.
     * The first is not called for a job whose batch.extra asks for those. */
    int (*request_resources)(const struct batch_request *request, struct strlist *directives,
                             struct error *error);
    int (*request)(const struct batch_request *request, struct strlist *directives,
                   struct error *error);

    /* Options for batch.extra, as shell patterns. */
    const char *const *output_options;       /* they would move the output behind dlaunch's back */
    const char *const *unfollowable_options; /* they make many jobs, or one that `query` misses */
    const char *const *deferring_options;    /* they hold the job, or have it wait for another */
    const char *const *elsewhere_options;    /* optional: they send it to another cluster */
    struct batch_array array;                /* optional */

    /* The script. */
    const char *id_variable;
    const char *task_variable;         /* optional: tells apart requeued tasks that share that id */
    const char *const *lost_variables; /* shell patterns: those that it drops or replaces */
    const char *preamble;              /* optional: a line that undoes what it sets unasked */
    bool sends_warning; /* to the script alone; otherwise the script keeps the time */
    /* Optional: where the system itself counts how often the job was queued again. Otherwise
     * the script counts them, in $DLAUNCH_ROUND. */
    const char *round_variable;
    const char *requeue_command;
    bool requeue_changes_id;       /* and then that command prints the new one */
    const char *requeue_id_marker; /* optional: in place of id_marker, in what it prints */
    const char *requeue_exit_code; /* optional: one that requeues the job if that command fails */
    /* Optional: a test of whether anyone has queued the job again, and a command that keeps a
     * queued job off $hosts. Both name it as $job. */
    const char *requeued_test;
    const char *avoid_command;
    /* Optional, with requeued_test: a test of whether $job still runs, but is being preempted. */
    const char *preempted_test;
    const char *exit_command; /* optional, where some values of $1 must not be exited with */

    /* Commands. The first reads the script, and the others are followed by the id. */
    const char *const *submit;
    const char *const *query;
    const char *const *cancel;
    const char *const *cancel_waiting; /* optional: the same, but sparing the tasks that run */
    /* Optional, and followed by nothing: prints a line "ID STATE @TIME" for each of the user's
     * jobs. TIME is when the job was last queued, in seconds since 1970. */
    const char *const *query_all;
    /* Optional, where an id can be given out again: prints the job's script, or what `mark_option`
     * has attached. The answer has one of the signs unless the system could not be asked. */
    const char *const *query_mark;
    const char *const *mark_answer_signs;
    /* Optional, where two clusters can give one id: prints this one's name after the marker. */
    const char *const *query_cluster;
    const char *cluster_marker;
    const char *id_marker;              /* what `submit` prints before the id, or NULL */
    const char *id_enders;              /* the characters that may follow the id on its line */
    char *(*read_id)(const char *line); /* in place of those two, for ids that are no numbers */
    const struct batch_ending *endings; /* ends with an empty one */
    const char *running_sign;           /* in the answer to a query, once the script has begun */
    const char *closing_sign; /* optional: the script is ending, and may yet be queued again */
    const char *const *waiting_signs; /* optional: of an array's task, whose others have ended */
    /* Shell patterns: what a job around the submitter left, and what would change the answers. */
    const char *const *misleading_variables;
    /* Optional, where `submit` obeys a variable before the script's directive. */
    void (*drop_rival_variables)(const char *script, struct strlist *env);
};

extern const struct batch_system slurm_batch_system;

/* The signal that tells the script that time is short. It passes on the one that the job chose. */
const char *batch_warning_signal(const struct batch_spec *batch);

/* Adds `option` and a time such as "26:03:00", if the request has one. */
void batch_add_time_limit(const struct batch_request *request, const char *option,
                          struct strlist *directives);

/* Whether the job can go on after it has lost a host. */
bool batch_job_outlives_hosts(const struct job *job);

/* If the job names hosts, adds the directive `format`, whose %s gets the joined names. */
void batch_add_hosts(const struct job *job, const char *format, const char *separator,
                     struct strlist *directives);

/* For a system that cannot give whole hosts with as many slots as they happen to have. */
int batch_require_rank_count(const struct batch_request *request, struct error *error);
