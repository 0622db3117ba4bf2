/* dlaunch diff: compares two layout files. */
#include "cli/command.h"
#include "layout/file/file.h"
#include "layout/render/render.h"

static int diff(const struct invocation *invocation, struct error *error)
{
    const struct strlist *files = &invocation->words;
    if (files->count != 2)
        return fail(error, EXIT_USAGE,
                    "diff compares 2 layout files, but was given %d\n  dlaunch diff A.json B.json",
                    files->count);
    AUTO(layout) *first = layout_read(files->items[0], error);
    AUTO(layout) *second = first ? layout_read(files->items[1], error) : NULL;
    if (!second)
        return -1;
    return layout_render_differences(stdout, first, second,
                                     invocation_flag(invocation, "hosts") != NULL);
}

const struct command diff_command = {
    .name = "diff",
    .synopsis = "[--hosts] A.json B.json",
    .summary = "Compare two layout files.",
    .details =
        "Compares each rank's node_rank, pus and gpus, and its threads and visible_gpus where\n"
        "both files have them. Prints nothing and exits 0 if they are the same; sums up the\n"
        "differences and exits 1 if not.",
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"hosts", NULL, "Compare host names too."}, {0}},
    .run = diff,
};
