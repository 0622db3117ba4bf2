/* A job whose launcher.line says what runs where, and the keys that cannot stand beside it. */
#include "spec/draft.h"
#include "util/clock.h"
#include "util/text.h"

#define LINE "launcher.line"

bool key_places_ranks(const struct key *key)
{
    return text_matches_any(key->name, NAMES("nodes", "min_nodes", "spares", "ranks",
                                             "ranks_per_node", "hosts", "hostfile", "placement.*"));
}

/* Why a line leaves no room for the key, or NULL. */
static const char *obstacle_to(const struct key *key)
{
    if (key_places_ranks(key))
        return "the line places the ranks";
    if (text_matches_any(key->name, NAMES("command", "roles", "setup_shell", "setup_args")))
        return "the line names the programs and their arguments";
    if (text_matches_any(key->name, NAMES("launcher.path", "launcher.args")))
        return "the line names the launcher and its options";
    if (text_matches_any(key->name, NAMES("health_check.*")))
        return "only the launcher knows the line's hosts";
    return NULL;
}

void draft_default_for_line(struct draft *draft)
{
    /* Which variables reach other hosts decides the ranks' threads and GPUs too. */
    if (draft_origin(draft, "forward_env")->layer < LAYER_JOB_FILE)
        strlist_clear(&draft->job.forward_env);
    /* A terminal changes what some programs print. But without one, a program that holds its lines
     * back would seem to have stalled. */
    if (draft_origin(draft, "output.buffering")->layer < LAYER_JOB_FILE &&
        draft->job.stall_timeout == NEVER)
        draft->job.output.buffering = BUFFERING_BLOCK;
}

int draft_take_line(struct draft *draft, const struct strlist *typed, const struct strlist *args,
                    struct error *error)
{
    struct strlist *line = &draft->job.launcher.line;
    const struct origin *of_line = draft_origin(draft, LINE);
    if (typed->count > 0) {
        strlist_clear(line);
        strlist_extend(line, typed->items);
    }
    if (line->count == 0)
        return 0;
    if (typed->count == 0 && of_line->layer < LAYER_JOB_FILE)
        return fail_at(error, of_line->location,
                       LINE " belongs in a job file, not in the defaults");
    strlist_extend(line, args->items);
    for (const struct key *key = keys; key->name; key++) {
        const char *obstacle = key_applies(key, false) ? obstacle_to(key) : NULL;
        const struct origin *origin = &draft->origins[key - keys];
        if (obstacle && origin->layer >= LAYER_JOB_FILE)
            return fail_at(error, origin->location,
                           "%s cannot be used with a line of %.80s, since %s\n"
                           "  remove %s; or give dlaunch the program in place of the line",
                           key->name, line->items[0], obstacle, key->name);
        if (obstacle)
            draft_forget(draft, key->name);
    }
    draft_default_for_line(draft);
    return 0;
}
