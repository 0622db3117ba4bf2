#include "tune/standings.h"

#include <math.h>
#include <stdlib.h>

#include "inspect/format.h"
#include "util/env.h"

const char *judge_describe(enum judge judge)
{
    static const char *const names[] = {[BY_WALL_TIME] = "wall time",
                                        [BY_LOWEST_RESULT] = "the lowest result",
                                        [BY_HIGHEST_RESULT] = "the highest result"};
    return names[judge];
}

static void add_layout_cells(struct strlist *cells, const struct candidate *candidate, int number)
{
    strlist_addf(cells, "%d%s", number, number == AS_WRITTEN ? " as written" : "");
    strlist_addf(cells, "%d", candidate->share->rank_count);
    strlist_add_owned(cells,
                      candidate->threads ? xasprintf("%d", candidate->threads) : xstrdup("-"));
    strlist_add(cells, candidate->binding);
}

static json_t *layout_to_json(const struct candidate *candidate, int number)
{
    json_t *keys = json_object();
    for (int i = 0; i < candidate->keys.count; i++) {
        AUTO_FREE char *key = env_name(candidate->keys.items[i]);
        json_object_set_new(keys, key, json_string(env_get(&candidate->keys, key)));
    }
    return json_pack("{si si si so? ss so}", "candidate", number, "hosts", candidate->hosts,
                     "ranks", candidate->share->rank_count, "threads",
                     candidate->threads ? json_integer(candidate->threads) : NULL, "binding",
                     candidate->binding, "keys", keys);
}

void standings_write_plan(struct buffer *out, const struct candidates *candidates)
{
    SCOPED(strlist) cells = {0};
    STRLIST_ADD(&cells, "CANDIDATE", "RANKS", "THREADS", "BINDING");
    int width = cells.count;
    for (int i = 0; i < candidates->count; i++)
        add_layout_cells(&cells, &candidates->items[i], i);
    format_table(out, &cells, width);
    int hosts = candidates->items->hosts;
    buffer_printf(out, "\n%d candidate%s on %d host%s\n", candidates->count,
                  plural(candidates->count), hosts, plural(hosts));
}

json_t *standings_plan_to_json(const struct candidates *candidates)
{
    json_t *list = json_array();
    for (int i = 0; i < candidates->count; i++)
        json_array_append_new(list, layout_to_json(&candidates->items[i], i));
    return json_pack("{so}", "candidates", list);
}

static const char *name_verdict(const struct search *search, int candidate)
{
    static const char *const names[] = {[RUN_NOT_BEGUN] = "not run",
                                        [RUN_FINISHED] = "worse",
                                        [RUN_TOO_SLOW] = "stopped",
                                        [RUN_FAILED] = "failed"};
    if (candidate == search_winner(search))
        return "best";
    return search_is_tie(search, candidate) ? "tie" : names[search->samples[candidate].end];
}

/* How many times as good the winner is as a candidate that has finished; or NAN. */
static double lead_over(const struct search *search, int candidate)
{
    return judge_ratio(search->judge, samples_median(&search->samples[search_winner(search)]),
                       samples_median(&search->samples[candidate]));
}

static char *describe_verdict(const struct search *search, const struct sweep_record *record,
                              int candidate)
{
    const char *verdict = name_verdict(search, candidate);
    const char *cause = record->variants[candidate].cause;
    enum run_end end = search->samples[candidate].end;
    if (end == RUN_FAILED)
        return xasprintf("failed: %s", cause ? cause : "no cause is known");
    if (end != RUN_FINISHED || candidate == search_winner(search) ||
        search_is_tie(search, candidate) || isnan(lead_over(search, candidate)))
        return xstrdup(verdict);
    double lead = lead_over(search, candidate);
    return lead < 2 ? xasprintf("%.0f%% worse", 100 * (lead - 1))
                    : xasprintf("%.1f times worse", lead);
}

void standings_write_text(struct buffer *out, const struct search *search,
                          const struct sweep_record *record)
{
    SCOPED(strlist) cells = {0};
    STRLIST_ADD(&cells, "CANDIDATE", "RANKS", "THREADS", "BINDING", "RUNS",
                search->judge == BY_WALL_TIME ? "TIME" : "RESULT", "SPREAD", "VERDICT");
    int width = cells.count, not_run = 0;
    AUTO_FREE int *order = search_rank(search);
    FOR_EACH (number, order, search->count) {
        const struct samples *samples = &search->samples[*number];
        if (samples->end == RUN_NOT_BEGUN) {
            not_run++;
            continue;
        }
        add_layout_cells(&cells, &search->candidates[*number], *number);
        strlist_addf(&cells, "%d", samples_count_runs(samples));
        strlist_add_owned(&cells, samples_describe_value(samples, search->judge));
        strlist_add_owned(&cells, samples_describe_spread(samples));
        strlist_add_owned(&cells, describe_verdict(search, record, *number));
    }
    if (not_run < search->count)
        format_table(out, &cells, width);
    if (not_run > 0)
        buffer_printf(out, "%d of the %d candidates %s not measured.\n", not_run, search->count,
                      not_run == 1 ? "was" : "were");
}

/* json_real() gives NULL for NAN, and such a field becomes null. */
json_t *standings_to_json(const struct search *search, const struct sweep_record *record)
{
    json_t *list = json_array();
    AUTO_FREE int *order = search_rank(search);
    FOR_EACH (number, order, search->count) {
        const struct samples *samples = &search->samples[*number];
        const char *cause = samples->end == RUN_FAILED ? record->variants[*number].cause : NULL;
        json_t *row = layout_to_json(&search->candidates[*number], *number);
        json_auto_t *measured = json_pack(
            "{ss si so? so? so}", "verdict", name_verdict(search, *number), "runs",
            samples_count_runs(samples), "value", json_real(samples_median(samples)), "spread",
            json_real(samples_spread(samples)), "cause", format_json_text(cause));
        json_object_update(row, measured);
        json_array_append_new(list, row);
    }
    return list;
}

static char *describe_gain(const struct search *search)
{
    if (search_winner(search) == AS_WRITTEN)
        return xstrdup("That is the job as written.");
    if (search->samples[AS_WRITTEN].end == RUN_TOO_SLOW)
        return xstrdup("The job as written was stopped, since a run took too long.");
    if (search->samples[AS_WRITTEN].end != RUN_FINISHED)
        return xstrdup("The job as written has failed.");
    if (search_is_tie(search, AS_WRITTEN))
        return xstrdup("It ties with the job as written, so no gain is certain.");
    double lead = lead_over(search, AS_WRITTEN);
    if (isnan(lead))
        return xstrdup("It is better than the job as written.");
    return xasprintf("It is %.2f times as %s as the job as written.", lead,
                     search->judge == BY_WALL_TIME ? "fast" : "good");
}

void standings_list_findings(struct strlist *lines, const struct search *search)
{
    int winner = search_winner(search);
    AUTO_FREE char *layout = candidate_describe(&search->candidates[winner]);
    strlist_addf(lines, "Best by %s: candidate %d, with %s.", judge_describe(search->judge), winner,
                 layout);
    strlist_add_owned(lines, describe_gain(search));
    SCOPED(strlist) ties = {0};
    for (int i = 0; i < search->count; i++)
        if (search_is_tie(search, i))
            strlist_addf(&ties, "%d", i);
    AUTO_FREE char *list = strlist_join(&ties, ", ");
    if (ties.count > 0)
        strlist_addf(lines,
                     "Candidate %d ties with candidate%s %s: the difference is within the noise.",
                     winner, plural(ties.count), list);
}
