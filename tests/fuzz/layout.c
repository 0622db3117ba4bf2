/* Whatever a layout file holds, it is refused with a reason, or it survives being written, read
 * again and replayed. */
#include <assert.h>
#include <stdlib.h>

#include "hardware/discovery.h"
#include "layout/file/file.h"
#include "layout/render/render.h"
#include "spec/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct layout *read_bytes(const void *data, size_t size, struct error *error)
{
    FILE *in = fmemopen((void *)data, size, "r");
    struct layout *layout = layout_read_stream(in, "input", error);
    fclose(in);
    return layout;
}

static void check_round_trip(const struct layout *layout)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    layout_write(out, layout);
    fclose(out);
    struct error error;
    AUTO(layout) *again = read_bytes(text, length, &error);
    assert(again && !layout_render_differences(stderr, layout, again, true));
}

static struct inventory *two_small_hosts(const struct job *job)
{
    struct inventory *inventory = inventory_create(&job->hosts);
    SCOPED(discovery) found = {0};
    struct error error;
    discover_description(&found, "package:2 core:4 pu:2", &(struct strlist){0}, &error);
    const struct hardware *hardware = inventory_add_kind(inventory, TAKE(found.hardware));
    for (int i = 0; i < inventory->machine_count; i++)
        machine_describe(&inventory->machines[i], hardware, found.allowed_cpus, found.allowed_gpus);
    return inventory;
}

static void check_replay(const struct layout *layout)
{
    static struct job *job;
    static struct inventory *inventory;
    struct error error;
    if (!job) {
        job = job_from_yaml("{command: x, hosts: [a, b]}", &error);
        inventory = two_small_hosts(job);
    }
    AUTO(layout) *replayed = layout_replay(layout, job, inventory, &error);
    assert(replayed ? !layout_render_differences(stderr, layout, replayed, false)
                    : error.exit_code == EXIT_USAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct error error = {0};
    AUTO(layout) *layout = read_bytes(data, size, &error);
    assert(layout || (error.exit_code == EXIT_USAGE && error.text[0]));
    if (layout) {
        check_round_trip(layout);
        check_replay(layout);
    }
    return 0;
}
