#include "tune/search.h"

#include <math.h>
#include <stdlib.h>

#include "util/clock.h"

/* With so few candidates, leaving some out saves too little to be worth the risk. */
enum { FEW_CANDIDATES = 12 };

/* A run is stopped when it has taken this many times the leader's time, and a moment more for a
 * launcher that was slow to start. */
static const double HOPELESS_RATIO = 1.25;
static const double LAUNCH_JITTER = 0.5;

/* A run that takes this many times as long as expected, and these seconds more, probably hangs. */
static const double HANGING_RATIO = 5, HANGING_SECONDS = 10;

/* A stopped candidate runs again once the limit has grown by this factor. Noise alone moves the
 * limit by less. The factor is below HOPELESS_RATIO, so a candidate that stays stopped has lost. */
static const double RETRY_RATIO = 1.2;

/* All the rest are differences of cost, so 0.1 stands for about 10%. */
static const double CLEARLY_WORSE = 0.25;
static const double WITHIN_REACH = 0.05;
static const double HOPED_GAIN = 0.35; /* from a kind of variation that has hardly been tried */
static const double ASSUMED_NOISE = 0.02;

enum { TRIES_TO_KNOW_VARIATION = 2, LEAST_RUNS_OF_LEADER = 3 };

/* Two candidates differ if their costs are this many standard errors apart. */
static const double STANDARD_ERRORS = 2;

/* How many of the best candidates may get a second run, a third one, and so on. */
static const int FIELD_AFTER_RUNS[MOST_RUNS] = {[1] = 12, 6, 4, 3, 3, 2};

/* A lower cost is better. It is a logarithm, since noise and gains are parts of a value. Values
 * that have no logarithm keep their order, far below the others. */
static double cost_of_value(const struct search *search, double value)
{
    double cost = value > 0 ? log(value) : -1000 - log1p(-value);
    return search->judge == BY_HIGHEST_RESULT ? -cost : cost;
}

static bool has_finished(const struct search *search, int candidate)
{
    return search->samples[candidate].end == RUN_FINISHED;
}

static bool was_stopped(const struct search *search, int candidate)
{
    return search->samples[candidate].end == RUN_TOO_SLOW;
}

/* Where wall time judges, a stopped candidate gets the least that it could have cost. */
static double cost_of(const struct search *search, int candidate)
{
    const struct samples *samples = &search->samples[candidate];
    if (was_stopped(search, candidate) && search->judge == BY_WALL_TIME)
        return cost_of_value(search, samples->seconds);
    return samples->end == RUN_FINISHED ? cost_of_value(search, samples_median(samples)) : INFINITY;
}

static int find_leader(const struct search *search)
{
    int leader = NO_CANDIDATE;
    for (int i = 0; i < search->count; i++)
        if (has_finished(search, i) &&
            (leader == NO_CANDIDATE || cost_of(search, i) < cost_of(search, leader)))
            leader = i;
    return leader;
}

/* The standard deviation of one run's cost, from all repeats. A few repeats can agree by chance, so
 * the assumed noise counts as one more of them. */
static double estimate_noise(const struct search *search)
{
    double squares = ASSUMED_NOISE * ASSUMED_NOISE;
    int degrees = 1;
    FOR_EACH (samples, search->samples, search->count) {
        if (samples->count < 2 || samples->values[0] <= 0)
            continue;
        double mean = 0;
        for (int i = 0; i < samples->count; i++)
            mean += log(samples->values[i]) / samples->count;
        for (int i = 0; i < samples->count; i++)
            squares += pow(log(samples->values[i]) - mean, 2);
        degrees += samples->count - 1;
    }
    return sqrt(squares / degrees);
}

/* How far apart noise alone may put the costs of two candidates that have finished. */
static double doubt_between(const struct search *search, int one, int other)
{
    double weight = 1.0 / search->samples[one].count + 1.0 / search->samples[other].count;
    return STANDARD_ERRORS * estimate_noise(search) * sqrt(weight);
}

/* Each step has fewer ranks or threads than the last. Once two steps beyond the best one were
 * clearly worse, the later ones are given up: a program without threads would take ever longer. */
static bool is_beyond_hope(const struct search *search, int step)
{
    int best = NO_CANDIDATE, worse_steps = 0;
    for (int i = 0; i < search->count; i++)
        if (search->candidates[i].step && has_finished(search, i) &&
            (best == NO_CANDIDATE || cost_of(search, i) < cost_of(search, best)))
            best = i;
    for (int i = 0; best != NO_CANDIDATE && i < search->count; i++) {
        int own_step = search->candidates[i].step;
        bool is_between = own_step > search->candidates[best].step && own_step < step;
        if (is_between && (has_finished(search, i) || was_stopped(search, i)))
            worse_steps += cost_of(search, i) > cost_of(search, best) + CLEARLY_WORSE;
    }
    return worse_steps >= 2;
}

/* What a kind of variation has gained over its parents so far. The largest gain counts only by
 * half, since one disturbed run of a parent can fake it. */
static double gain_to_expect(const struct search *search, enum variation variation)
{
    double largest = 0, second = 0;
    int tries = 0;
    for (int i = 0; i < search->count; i++) {
        const struct candidate *candidate = &search->candidates[i];
        if (candidate->variation != variation || search->samples[i].end == RUN_NOT_BEGUN)
            continue;
        tries++;
        if (!has_finished(search, i) || !isfinite(cost_of(search, candidate->parent)))
            continue;
        double gain = cost_of(search, candidate->parent) - cost_of(search, i);
        second = fmax(second, fmin(largest, gain));
        largest = fmax(largest, gain);
    }
    return tries < TRIES_TO_KNOW_VARIATION ? fmax(largest, HOPED_GAIN) : (largest + second) / 2;
}

static bool tries_all(const struct search *search)
{
    return search->tries_all || search->count <= FEW_CANDIDATES;
}

/* Where wall time judges, a bad step costs little, since it is stopped early. */
static int choose_untried_basic(const struct search *search)
{
    bool tries_all_steps = tries_all(search) || search->judge == BY_WALL_TIME;
    for (int i = 0; i < search->count; i++) {
        const struct candidate *candidate = &search->candidates[i];
        if (candidate->variation != NO_VARIATION || search->samples[i].end != RUN_NOT_BEGUN)
            continue;
        if (tries_all_steps || !is_beyond_hope(search, candidate->step))
            return i;
    }
    return NO_CANDIDATE;
}

/* The cost that a variation must be able to reach. If the leader is a variation itself, the other
 * variations of its parent deserve the same chance. */
static double find_reach(const struct search *search, int leader)
{
    if (leader == NO_CANDIDATE)
        return -INFINITY;
    const struct candidate *candidate = &search->candidates[leader];
    bool has_parent =
        candidate->variation != NO_VARIATION && has_finished(search, candidate->parent);
    return cost_of(search, has_parent ? candidate->parent : leader) + WITHIN_REACH;
}

/* The variations of the best parents go first, so they show what each kind can gain. */
static int choose_untried_variation(const struct search *search, int leader)
{
    int chosen = NO_CANDIDATE;
    double chosen_cost = INFINITY;
    double reach = find_reach(search, leader), gains[VARIATION_COUNT] = {0};
    for (enum variation variation = NO_VARIATION + 1; variation < VARIATION_COUNT; variation++)
        gains[variation] = gain_to_expect(search, variation);
    for (int i = 0; i < search->count; i++) {
        const struct candidate *candidate = &search->candidates[i];
        if (candidate->variation == NO_VARIATION || search->samples[i].end != RUN_NOT_BEGUN)
            continue;
        double cost = cost_of(search, candidate->parent);
        bool could_win = cost - gains[candidate->variation] <= reach;
        if ((could_win || tries_all(search)) && (chosen == NO_CANDIDATE || cost < chosen_cost)) {
            chosen = i;
            chosen_cost = cost;
        }
    }
    return chosen;
}

/* Other work on the machine only ever makes a run worse. Until a third run has made the median safe
 * from that, a candidate's better run says more about what it can do. A variation with a single run
 * is taken to be as good as its parent. */
static double hope_of(const struct search *search, int candidate)
{
    const struct samples *samples = &search->samples[candidate];
    const struct candidate *own = &search->candidates[candidate];
    if (samples->count == 1 && own->variation != NO_VARIATION)
        return fmin(cost_of(search, candidate), cost_of(search, own->parent));
    if (samples->count != 2)
        return cost_of(search, candidate);
    return fmin(cost_of_value(search, samples->values[0]),
                cost_of_value(search, samples->values[1]));
}

static int count_more_hopeful(const struct search *search, int candidate)
{
    int count = 0;
    for (int i = 0; i < search->count; i++) {
        double lead = hope_of(search, candidate) - hope_of(search, i);
        count += has_finished(search, i) && (lead > 0 || (lead == 0 && i < candidate));
    }
    return count;
}

/* Whether more runs could show that the candidate is really better than the leader. */
static bool is_close(const struct search *search, int candidate, int leader)
{
    if (search->samples[candidate].count == 1)
        return cost_of(search, candidate) - cost_of(search, leader) < CLEARLY_WORSE;
    double behind = hope_of(search, candidate) - cost_of(search, leader);
    return behind + TIE_MARGIN < doubt_between(search, candidate, leader);
}

/* With --all, no candidate is judged by its first run alone, which may have filled a cache that
 * only this layout uses. */
static bool deserves_repeat(const struct search *search, int candidate, int leader)
{
    int runs = search->samples[candidate].count;
    if (search->tries_all && runs == 1)
        return true;
    return runs < MOST_RUNS && is_close(search, candidate, leader) &&
           count_more_hopeful(search, candidate) < FIELD_AFTER_RUNS[runs];
}

/* The close candidates take turns, so that a slow spell of the machine hits them alike. */
static int choose_repeat(const struct search *search, int leader)
{
    int chosen = NO_CANDIDATE;
    for (int i = 0; i < search->count; i++) {
        int runs = search->samples[i].count;
        if (i == leader || !has_finished(search, i) || !deserves_repeat(search, i, leader))
            continue;
        if (chosen == NO_CANDIDATE || runs < search->samples[chosen].count)
            chosen = i;
    }
    int runs = search->samples[leader].count;
    if (chosen == NO_CANDIDATE)
        return runs < LEAST_RUNS_OF_LEADER ? leader : NO_CANDIDATE;
    return runs <= search->samples[chosen].count ? leader : chosen;
}

double search_generous_limit(double seconds)
{
    return HANGING_RATIO * seconds + HANGING_SECONDS;
}

static double limit_for_first_run(const struct search *search, int leader)
{
    if (leader == NO_CANDIDATE)
        return NEVER;
    if (search->judge != BY_WALL_TIME || search->tries_all)
        return search_generous_limit(search->samples[leader].seconds);
    double ratio = HOPELESS_RATIO + 3 * estimate_noise(search);
    return ratio * samples_median(&search->samples[leader]) + LAUNCH_JITTER;
}

/* A candidate may have been stopped against a leader that has since failed or fallen back. */
static int choose_stopped_too_soon(const struct search *search, double limit)
{
    for (int i = 0; i < search->count; i++)
        if (was_stopped(search, i) && RETRY_RATIO * search->samples[i].seconds < limit)
            return i;
    return NO_CANDIDATE;
}

static struct next_run repeat_of(const struct search *search, int candidate)
{
    return (struct next_run){candidate, search_generous_limit(search->samples[candidate].seconds)};
}

static bool has_rival(const struct search *search, int leader)
{
    for (int i = 0; i < search->count; i++)
        if (i != leader && has_finished(search, i) && is_close(search, i, leader))
            return true;
    return false;
}

struct next_run search_next(const struct search *search, bool is_time_short)
{
    if (search->has_cold_value)
        return repeat_of(search, search->cold_candidate);
    int leader = find_leader(search), untried = choose_untried_basic(search);
    double limit = limit_for_first_run(search, leader);
    if (untried == NO_CANDIDATE)
        untried = choose_stopped_too_soon(search, limit);
    if (untried == NO_CANDIDATE)
        untried = choose_untried_variation(search, leader);
    if (leader == NO_CANDIDATE)
        return (struct next_run){untried, limit};
    bool repeats = untried == NO_CANDIDATE || (is_time_short && has_rival(search, leader));
    int repeat = repeats ? choose_repeat(search, leader) : NO_CANDIDATE;
    if (repeat != NO_CANDIDATE)
        return repeat_of(search, repeat);
    return (struct next_run){untried, limit};
}

/* The first run to finish has found cold caches. Its value counts only until it is run again. */
void search_note(struct search *search, int candidate, struct measurement measurement)
{
    if (measurement.end == RUN_CUT_SHORT)
        return;
    if (search->has_cold_value)
        search->samples[candidate] = (struct samples){0};
    search->has_cold_value = !search->is_warm && measurement.end == RUN_FINISHED;
    search->is_warm |= measurement.end == RUN_FINISHED;
    search->cold_candidate = candidate;
    samples_add(&search->samples[candidate], measurement);
}

int search_winner(const struct search *search)
{
    int leader = find_leader(search);
    if (leader == NO_CANDIDATE || !has_finished(search, AS_WRITTEN))
        return leader;
    return cost_of(search, AS_WRITTEN) - cost_of(search, leader) < TIE_MARGIN ? AS_WRITTEN : leader;
}

bool search_is_tie(const struct search *search, int candidate)
{
    int winner = search_winner(search);
    if (candidate == winner || !has_finished(search, candidate))
        return false;
    double behind = cost_of(search, candidate) - cost_of(search, winner);
    return behind < fmax(TIE_MARGIN, doubt_between(search, candidate, winner));
}

static int compare_standing(const void *first, const void *second, void *context)
{
    static const int group[] = {
        [RUN_FINISHED] = 0, [RUN_TOO_SLOW] = 1, [RUN_FAILED] = 2, [RUN_NOT_BEGUN] = 3};
    const struct search *search = context;
    int a = *(const int *)first, b = *(const int *)second, winner = search_winner(search);
    int order = (b == winner) - (a == winner);
    if (!order)
        order = group[search->samples[a].end] - group[search->samples[b].end];
    if (!order && has_finished(search, a))
        order =
            (cost_of(search, a) > cost_of(search, b)) - (cost_of(search, a) < cost_of(search, b));
    return order ? order : a - b;
}

int *search_rank(const struct search *search)
{
    int *order = xcalloc((size_t)search->count, sizeof(*order));
    for (int i = 0; i < search->count; i++)
        order[i] = i;
    qsort_r(order, (size_t)search->count, sizeof(*order), compare_standing, (void *)search);
    return order;
}
