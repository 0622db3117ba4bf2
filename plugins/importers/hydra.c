#include "importers/hydra.h"

static void set_variable(struct import *import, char *const *arguments)
{
    import_set_variable(import, import->variant != NULL, arguments[0], arguments[1]);
}

const struct import_option hydra_options[] = {
    {"n np", 1, .key = "ranks"},
    {"ppn perhost grr", 1, .key = "ranks_per_node"},
    {"hosts host hostlist", 1, .apply = import_add_hosts},
    {"f hostfile machinefile machine", 1, .key = "hostfile"},
    {"wdir gwdir", 1, .key = "workdir"},
    {"genv", 2, .apply = set_variable, .value = "everywhere"},
    {"env", 2, .apply = set_variable},
    {"genvlist envlist", 1, .key = "forward_env"},
    {"genvnone envnone", .key = "forward_env", .value = "none"},
    {"iface", 1, .key = "network.interface"},
    {"l prepend-rank", .key = "output.tag", .value = "true"},

    {.names = "genvall envall ordered-output print-all-exitcodes v verbose disable-x"},
    {"configfile", 1, .doubt = USE_ROLES, .lists_programs = true},
    {"outfile-pattern errfile-pattern outfile errfile", 1, .refusal = USE_OUTPUT_DIR},
    {"launcher launcher-exec bootstrap bootstrap-exec rmk demux localhost topolib", 1,
     .refusal = FOR_THE_LAUNCHER},
    {"enable-x disable-auto-cleanup", .refusal = FOR_THE_LAUNCHER},
    {"prepend-pattern path s usize", 1, .refusal = NO_EQUIVALENT},
    {0},
};

bool hydra_names_hosts(const struct import *import)
{
    return import_get(import, "hosts") || import_get(import, "hostfile") ||
           import_get(import, "ranks_per_node");
}

void hydra_deal(const struct import *import, struct forecast *forecast)
{
    const struct mention *mentions = forecast->mentions;
    long long ranks = import_rank_count(import);
    for (int i = 0; i < forecast->mention_count && import_rank_count(import) == 0; i++)
        ranks += mentions[i].count;
    if (ranks > FORECAST_RANK_LIMIT) {
        forecast->unknown = FORECAST_TOO_LARGE;
        return;
    }
    for (int i = 0; forecast->rank_count < ranks; i = (i + 1) % forecast->mention_count)
        for (int j = 0; j < mentions[i].count && forecast->rank_count < ranks; j++)
            forecast_add(forecast, mentions[i].host)->mention = i;
}
