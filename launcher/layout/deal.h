/* Mapping across hosts: how many ranks the job has, and how many of them each host takes.
 * Each host's mapper offers places, and the ranks are dealt to those, round after round. Alike
 * hosts form a class with one mapper, which splits when some take more ranks than others. */
#pragma once

#include "layout/map.h"

/* Hosts that are alike, and have been dealt the same processes. */
struct host_class {
    struct host_plan plan;
    /* While ranks are being dealt: */
    struct mapper *mapper;
    struct host_class *subclasses; /* the classes of those of its hosts that took more */
    struct host_class *sibling;
};

/* A rank that placement.per_rank puts on a host. */
struct listed_rank {
    int rank;
    const struct rank_row *row;
};

/* A host that may be dealt ranks. */
struct candidate {
    const struct machine *machine;
    struct host_class *host_class;
    int target; /* the most that the job wants here */
    int limit;  /* the most that it may have in this pass */
    int taken;  /* in this pass */
    enum shortage shortage;
    int held_back;              /* slots that later roles will need */
    struct listed_rank *listed; /* by local rank */
    int listed_count;
};

struct deal {
    const struct job *job;
    struct view_cache views;
    struct candidate *candidates; /* in the inventory's order */
    int candidate_count;
    struct host_class **classes;
    int class_count;
    struct role_group *role_groups;
    int role_group_count;
    int rank_count;
    bool count_is_flexible; /* it was taken from the CPUs, so as many as fit will do */
    bool exceeds_slots;     /* `auto` went beyond unstated ones */
    bool targets_hold;      /* even in a job that oversubscribes */
};

/* Lists the candidates and counts the ranks. Machines of unknown hardware are taken to be
 * like `model`, if there is one. */
int deal_prepare(struct deal *deal, const struct job *job, const struct inventory *inventory,
                 const struct machine *model, struct error *error);
int deal_ranks(struct deal *deal, struct error *error);
void deal_clear(struct deal *deal);

/* Deals so many ranks of one group, and returns how many found no place. */
int deal_group(struct deal *deal, const struct role_group *group, int ranks);

/* confine.c: deal_ranks() for a job that says which hosts take which ranks. */
int deal_confined(struct deal *deal, struct error *error);

struct host_class *deal_add_class(struct deal *deal, struct host_plan plan);

/* The most ranks that a host's slots allow, stated or not, once it is dealt ranks of `group`. */
int candidate_slots(const struct candidate *candidate, const struct job *job,
                    const struct role_group *group, bool within_cpu_quota);

/* stated.c: the candidate that each of `hosts` stands for, or NULL if some host is none. `owner` is
 * what names them, for the message. The caller frees the result. */
int *stated_find_hosts(const struct deal *deal, const struct host_set *hosts, const char *owner,
                       struct error *error);

/* Fills in each candidate's `listed` ranks from placement.per_rank. */
int stated_list_ranks(struct deal *deal, struct error *error);

/* Gives the processes of a candidate's plan, in their present order, the RESOURCE_CPUS or the
 * RESOURCE_GPUS that are stated for them. */
int stated_take(const struct candidate *candidate, enum resource resource,
                const struct placement *placement, struct error *error);

/* refusal.c: these say why only `placed` ranks of a group found a place, and return -1. */
int refuse_group(const struct deal *deal, const struct role_group *group, int placed,
                 struct error *error);
int refuse_confined(const struct deal *deal, const struct role_group *group, int placed,
                    struct error *error);

/* The candidates, for a message. The caller frees it. */
char *deal_name_hosts(const struct deal *deal);
