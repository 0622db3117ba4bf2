/* Which candidate runs next, and which one has won. Nothing here starts a process or reads a clock.
 *
 * The search first runs the job as written, and each way to fill the hosts. It then tries the
 * variations that could still win, and last it repeats the leader and those that are close. */
#pragma once

#include "tune/candidate.h"
#include "tune/samples.h"

/* Values that differ by less than this part are a tie, however steady they are. */
#define TIE_MARGIN 0.01

/* The owner fills in the first five fields, and the samples start empty. */
struct search {
    const struct candidate *candidates;
    struct samples *samples; /* one for each candidate */
    int count;
    enum judge judge;
    bool tries_all;

    bool is_warm; /* some run has finished, and so has filled the caches */
    bool has_cold_value;
    int cold_candidate;
};

struct next_run {
    int candidate;     /* NO_CANDIDATE when the search is over */
    double time_limit; /* after which the run has clearly lost; may be NEVER */
};

/* When time is short, repeating the close candidates comes before trying new ones. */
struct next_run search_next(const struct search *search, bool is_time_short);
void search_note(struct search *search, int candidate, struct measurement measurement);

/* The time limit for a run that is expected to take these seconds, and must only not hang. */
double search_generous_limit(double seconds);

/* The best candidate, or NO_CANDIDATE if none has finished. The job as written wins if no other
 * is better by TIE_MARGIN. */
int search_winner(const struct search *search);

/* Whether the runs cannot tell that candidate from the winner. */
bool search_is_tie(const struct search *search, int candidate);

/* All candidates: the winner, the others that have finished from best to worst, and then those
 * that were stopped, have failed or were not run. The caller frees the list. */
int *search_rank(const struct search *search);
