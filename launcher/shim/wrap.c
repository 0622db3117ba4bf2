#include "shim/wrap.h"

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
        char *word = expansion_apply_to_text(wrap->with.items[i], "wrap.with", env, error);
        if (!word)
            return -1;
        strlist_add_owned(&words, word);
    }
    strlist_extend(&words, command->argv.items);
    rank_command_clear(command);
    return rank_command_resolve(command, &(struct role){.args = words}, env, error);
}
