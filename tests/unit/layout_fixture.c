#include "layout_fixture.h"

#include "hardware/discovery.h"
#include "layout/file/file.h"
#include "spec/load.h"

#ifndef SOURCE_ROOT
#define SOURCE_ROOT "."
#endif

const char four_gpus[] = SOURCE_ROOT "/config/examples/machines/four-gpus.xml";
const char recorded_layouts[] = SOURCE_ROOT "/tests/data/recorded-layouts.jsonl";

static void describe_hosts(struct scene *scene, int first, int end, const char *topology)
{
    SCOPED(discovery) found = {0};
    if (discover_description(&found, topology, &(struct strlist){0}, &scene->error) < 0)
        assert_string_equal(scene->error.text, "");
    const struct hardware *hardware = inventory_add_kind(scene->inventory, TAKE(found.hardware));
    for (int i = first; i < end; i++)
        machine_describe(&scene->inventory->machines[i], hardware, found.allowed_cpus,
                         found.allowed_gpus);
}

struct scene scene_of(const char *topology, const char *yaml)
{
    struct scene scene = {0};
    AUTO_FREE char *text =
        xasprintf("{command: x, %s%s}", strstr(yaml, "hosts:") ? "" : "hosts: a, ", yaml);
    scene.job = job_from_yaml(text, &scene.error);
    assert_string_equal(scene.error.text, "");
    scene.inventory = inventory_create(&scene.job->hosts);
    if (topology)
        describe_hosts(&scene, 0, scene.inventory->machine_count, topology);
    return scene;
}

void scene_clear(struct scene *scene)
{
    job_destroy(scene->job);
    inventory_destroy(scene->inventory);
    layout_destroy(scene->layout);
    buffer_clear(&scene->text);
}

void scene_describe(struct scene *scene, int host, const char *topology)
{
    describe_hosts(scene, host, host + 1, topology);
}

void scene_allow(struct scene *scene, int host, const char *cpus)
{
    struct machine *machine = &scene->inventory->machines[host];
    AUTO_BITMAP allowed = bitmap_parse(cpus);
    machine_describe(machine, machine->hardware, allowed, machine->allowed_gpus);
}

const char *scene_adopt(struct scene *scene, struct layout *layout)
{
    layout_destroy(scene->layout);
    scene->layout = layout;
    if (!layout)
        return scene->error.text;
    buffer_clear(&scene->text);
    for (int i = 0; i < layout->rank_count; i++) {
        const struct seat *seat = layout->ranks[i].seat;
        buffer_printf(&scene->text, "%s%s:%s", i ? " " : "",
                      layout->nodes[layout->ranks[i].node].host,
                      !seat       ? "?"
                      : seat->pus ? seat->pus
                                  : "-");
        if (seat && seat->gpus)
            buffer_printf(&scene->text, "/%s", seat->gpus);
    }
    return buffer_text(&scene->text);
}

const char *scene_plan(struct scene *scene)
{
    return scene_adopt(scene, layout_plan(scene->job, scene->inventory, &scene->error));
}

struct layout *layout_through_file(const struct layout *layout)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    layout_write(out, layout);
    fclose(out);

    struct error error = {0};
    FILE *in = fmemopen(text, length, "r");
    struct layout *loaded = layout_read_stream(in, "saved", &error);
    fclose(in);
    assert_string_equal(error.text, "");
    return loaded;
}
