/* The layout file that a job replays. A run plans several times, and a large file takes seconds to
 * read, so it is read once. Then it may also be a pipe, or be rewritten while the job runs. */
#include <string.h>

#include "layout/file/file.h"

static char *kept_path;
static struct layout *kept;

const struct layout *layout_recorded_for(const struct job *job, struct error *error)
{
    if (kept && strcmp(kept_path, job->placement.layout) == 0)
        return kept;
    layout_destroy(kept);
    replace_text(&kept_path, job->placement.layout);
    kept = layout_read(kept_path, error);
    return kept;
}

struct layout *layout_for_job(const struct job *job, const struct inventory *inventory,
                              struct error *error)
{
    if (!job->placement.layout)
        return layout_plan(job, inventory, error);
    const struct layout *recorded = layout_recorded_for(job, error);
    return recorded ? layout_replay(recorded, job, inventory, error) : NULL;
}
