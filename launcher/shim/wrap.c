#include "shim/wrap.h"

#include <string.h>

#include "hardware/bitmap.h"
#include "spec/expansion.h"

static bool is_chosen(const char *ranks, int rank)
{
    AUTO_BITMAP chosen = hwloc_bitmap_alloc_full();
    if (ranks)
        hwloc_bitmap_list_sscanf(chosen, ranks);
    return hwloc_bitmap_isset(chosen, (unsigned)rank);
}

int wrap_command(struct rank_command *command, const struct wrap_spec *wrap, int rank,
                 const struct strlist *env, struct error *error)
{
    if (wrap->with.count == 0 || !is_chosen(wrap->ranks, rank))
        return 0;
    SCOPED(strlist) words = {0};
    for (int i = 0; i < wrap->with.count; i++) {
        AUTO_FREE char *entry = xasprintf("wrap.with=%s", wrap->with.items[i]);
        AUTO_FREE char *expanded = expansion_apply(entry, env, error);
        /* The message is worded for a job's env. */
        if (!expanded)
            return fail(error, error->exit_code, "%s", error->text + strlen("env."));
        strlist_add(&words, strchr(expanded, '=') + 1);
    }
    strlist_extend(&words, command->argv.items);
    rank_command_clear(command);
    return rank_command_resolve(command, &(struct role){.args = words}, env, error);
}
