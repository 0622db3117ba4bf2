/* The end of an exported line. Where ranks differ in what the launcher cannot give them, a shell's
 * `case` on the rank chooses: that works alike under every launcher, and needs no shared file. */
#include <stdlib.h>
#include <string.h>

#include "exporters/exporter.h"
#include "hardware/gpu_mask.h"
#include "util/env.h"
#include "util/text.h"

static void list_variables(const struct bare_line *bare, const struct export_program *program,
                           const struct seat *seat, struct strlist *env)
{
    int threads = bare->is_planned ? seat->core_share : seat->threads;
    if (threads && !bare->inherits_threads && !program->states_own_threads)
        env_setf(env, "OMP_NUM_THREADS", "%d", threads);
    for (int i = 0; i < program->env.count; i++)
        env_put(env, program->env.items[i]);
    const char *gpus = seat->visible_gpus || seat->probed ? seat->visible_gpus : seat->gpus;
    /* As in a replay, these say whether the numbers are those of cards or of tiles. */
    for (const char *const *name = NAMES(INTEL_HIERARCHY, gpu_mask_name(GPU_INTEL)); *name;
         name++) {
        const char *value = getenv(*name);
        if (gpus && value && seat->gpu_vendor == GPU_INTEL)
            env_set_default(env, *name, value);
    }
    if (gpus)
        gpu_mask_set(env, seat->gpu_vendor ? seat->gpu_vendor : GPU_NVIDIA, gpus);
}

static const struct export_program *program_of(const struct bare_line *bare, int rank)
{
    const struct export_program *program = bare->programs;
    for (; rank >= program->ranks; program++)
        rank -= program->ranks;
    return program;
}

static void list_common_variables(const struct bare_line *bare, struct strlist *common)
{
    const struct layout *layout = bare->layout;
    list_variables(bare, bare->programs, layout->ranks[0].seat, common);
    for (int rank = 1; rank < layout->rank_count && common->count > 0; rank++) {
        SCOPED(strlist) own = {0};
        list_variables(bare, program_of(bare, rank), layout->ranks[rank].seat, &own);
        for (int i = common->count - 1; i >= 0; i--)
            if (strlist_find(&own, common->items[i]) < 0)
                strlist_remove(common, i);
    }
}

/* Adds what comes before a rank's command, given that it has the `common` variables already. */
static void add_wrappers(struct strlist *words, const struct bare_line *bare, int rank,
                         const struct strlist *common)
{
    const struct seat *seat = bare->layout->ranks[rank].seat;
    SCOPED(strlist) env = {0};
    list_variables(bare, program_of(bare, rank), seat, &env);
    for (int i = env.count - 1; i >= 0; i--)
        if (strlist_find(common, env.items[i]) >= 0)
            strlist_remove(&env, i);
    if (env.count > 0)
        strlist_add(words, "env");
    strlist_extend(words, env.items);
    if (seat->pus ? !bare->binds : bare->confines && seat->cpus)
        STRLIST_ADD(words, "taskset", "-c", seat->cpus);
}

/* Shell syntax that starts one rank. The caller frees it. */
static char *spell_start(const struct bare_line *bare, int rank, const struct strlist *common)
{
    const struct export_program *program = program_of(bare, rank);
    SCOPED(strlist) words = {0};
    strlist_add(&words, "exec");
    add_wrappers(&words, bare, rank, common);
    if (bare->program_count > 1)
        strlist_extend(&words, program->command.items);
    AUTO_FREE char *start = shell_join(&words);
    AUTO_FREE char *folder = program->workdir ? shell_quote(program->workdir) : NULL;
    return xasprintf("%s%s%s%s%s", folder ? "cd " : "", folder ? folder : "", folder ? " && " : "",
                     start, bare->program_count > 1 ? "" : " \"$@\"");
}

/* The least N for which every start is that of the rank N before it. */
static int period_of(const struct strlist *starts)
{
    /* Knuth, Morris and Pratt's longest border. */
    AUTO_FREE int *border = xcalloc((size_t)starts->count, sizeof(*border));
    for (int i = 1, length = 0; i < starts->count; i++) {
        while (length > 0 && strcmp(starts->items[i], starts->items[length]) != 0)
            length = border[length - 1];
        length += strcmp(starts->items[i], starts->items[length]) == 0;
        border[i] = length;
    }
    return starts->count - border[starts->count - 1];
}

static bool list_by_local_rank(const struct layout *layout, const struct strlist *starts,
                               struct strlist *local)
{
    for (int rank = 0; rank < layout->rank_count; rank++) {
        int local_rank = layout->ranks[rank].local_rank;
        if (local_rank == local->count)
            strlist_add(local, starts->items[rank]);
        if (strcmp(local->items[local_rank], starts->items[rank]) != 0)
            return false;
    }
    return true;
}

/* The last start is the default. Stops once it is too long to be of use. */
static char *spell_case(const char *subject, char *const *starts, int count)
{
    struct buffer text = {0};
    buffer_printf(&text, "case %s in", subject);
    const char *last = starts[count - 1];
    for (int i = 0; i < count && text.length < ENV_ENTRY_LIMIT; i++) {
        if (strcmp(starts[i], last) == 0)
            continue;
        bool continues = i > 0 && strcmp(starts[i], starts[i - 1]) == 0;
        buffer_printf(&text, "%s%d", continues ? "|" : " ", i);
        if (strcmp(starts[i], starts[i + 1]) != 0)
            buffer_printf(&text, ") %s;;", starts[i]);
    }
    buffer_printf(&text, " *) %s;; esac", last);
    return buffer_take(&text);
}

static char *spell_choice(const struct bare_line *bare, const struct strlist *starts, int period)
{
    SCOPED(strlist) local = {0};
    if (bare->local_rank_variable && list_by_local_rank(bare->layout, starts, &local) &&
        local.count <= period) {
        AUTO_FREE char *subject = xasprintf("$%s", bare->local_rank_variable);
        return spell_case(subject, local.items, local.count);
    }
    const char *rank = bare->exporter->rank_variable;
    bool repeats = period <= starts->count / 2;
    AUTO_FREE char *subject =
        repeats ? xasprintf("$((%s %% %d))", rank, period) : xasprintf("$%s", rank);
    return spell_case(subject, starts->items, repeats ? period : starts->count);
}

static void add_common_variables(struct bare_line *bare, const struct strlist *common)
{
    const char *option = bare->exporter->variable_option;
    if (!option && common->count > 0)
        strlist_add(&bare->line, "env");
    for (int i = 0; i < common->count; i++) {
        if (option)
            strlist_add(&bare->line, option);
        strlist_add(&bare->line, common->items[i]);
    }
}

static int check_line(const struct bare_line *bare, struct error *error)
{
    for (int i = 0; i < bare->line.count; i++) {
        if (strcmp(bare->line.items[i], ":") == 0)
            return fail(error, EXIT_USAGE,
                        "the command has the argument \":\", at which a launcher would begin "
                        "another program\n  put the command in a script");
        if (strlen(bare->line.items[i]) >= ENV_ENTRY_LIMIT)
            return fail(error, EXIT_USAGE,
                        "the settings that differ between these %d ranks do not fit in one "
                        "argument of %d KiB\n"
                        "  give every host the same CPUs, threads and GPUs for each local rank",
                        bare->layout->rank_count, ENV_ENTRY_LIMIT >> 10);
    }
    return 0;
}

int export_add_programs(struct bare_line *bare, struct error *error)
{
    SCOPED(strlist) common = {0};
    list_common_variables(bare, &common);
    add_common_variables(bare, &common);
    SCOPED(strlist) starts = {0};
    for (int rank = 0; rank < bare->layout->rank_count; rank++)
        strlist_add_owned(&starts, spell_start(bare, rank, &common));
    int period = period_of(&starts);
    if (period == 1 && bare->program_count == 1 && !bare->programs->workdir) {
        add_wrappers(&bare->line, bare, 0, &common);
    } else {
        AUTO_FREE char *script =
            period == 1 ? spell_start(bare, 0, &common) : spell_choice(bare, &starts, period);
        STRLIST_ADD(&bare->line, "sh", "-c", script, "sh");
    }
    if (bare->program_count == 1)
        strlist_extend(&bare->line, bare->programs->command.items);
    return check_line(bare, error);
}
