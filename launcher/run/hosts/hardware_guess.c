#include "run/hosts/hardware_guess.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "hardware/binding.h"
#include "hardware/bitmap.h"
#include "hardware/discovery.h"
#include "protocol/messages.h"
#include "util/file.h"
#include "util/siphash.h"

enum { CACHE_SIZE_LIMIT = 16 << 20 };

int hardware_of_this_host(const struct job *job, struct inventory *inventory, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    SCOPED(discovery) found = {0};
    if (discover_this_host(&found, layout_needs_devices(job), &env, error) < 0)
        return -1;
    AUTO_FREE char *list = binding_current_cpus();
    AUTO_BITMAP own = bitmap_parse(list);
    AUTO_BITMAP cpus = bitmap_common(own, found.allowed_cpus);
    const struct hardware *hardware = inventory_add_kind(inventory, TAKE(found.hardware));
    for (int i = 0; i < inventory->machine_count; i++)
        machine_describe(&inventory->machines[i], hardware, cpus, found.allowed_gpus);
    return 0;
}

/* Nothing is cached under a scheduler, which grants other CPUs and GPUs each time. */
static char *cache_path(const struct run_context *context, const struct inventory *inventory)
{
    SCOPED(buffer) key = {0};
    buffer_printf(&key, PROTOCOL_VERSION " %d", layout_needs_devices(context->job));
    for (int i = 0; i < inventory->machine_count; i++)
        buffer_printf(&key, " %s", inventory->machines[i].host.name);
    AUTO_FREE char *name =
        xasprintf("hardware-%016" PRIx64, siphash((uint64_t[2]){0}, key.data, key.length));
    return context->allocation->scheduler ? NULL : path_of_user_file(USER_CACHE, name);
}

static void transfer_set(struct wire *wire, hwloc_bitmap_t *set)
{
    AUTO_FREE char *text = *set ? bitmap_text(*set) : NULL;
    wire_text(wire, &text);
    *set = *set ? *set : bitmap_parse(text);
    *set = *set ? *set : hwloc_bitmap_alloc();
}

static bool read_cache(const char *path, struct inventory *inventory)
{
    SCOPED(buffer) content = {0};
    if (!path || file_read(path, CACHE_SIZE_LIMIT, &content, &(struct error){0}) < 0)
        return false;
    struct wire in = WIRE_FROM(&content);
    const struct hardware *hardware = NULL;
    for (int i = 0; i < inventory->machine_count; i++) {
        struct hardware *another = wire_get_int(&in, 0, 1) ? hardware_unpack(&in) : NULL;
        hardware = another ? inventory_add_kind(inventory, another) : hardware;
        AUTO_BITMAP cpus = NULL;
        AUTO_BITMAP gpus = NULL;
        transfer_set(&in, &cpus);
        transfer_set(&in, &gpus);
        if (in.failed || !hardware)
            return false;
        machine_describe(&inventory->machines[i], hardware, cpus, gpus);
    }
    return true;
}

static void write_cache(FILE *out, const void *subject)
{
    const struct inventory *inventory = subject;
    SCOPED(buffer) content = {0};
    for (int i = 0; i < inventory->machine_count; i++) {
        struct machine *machine = &inventory->machines[i];
        bool another = i == 0 || machine->hardware != machine[-1].hardware;
        wire_put_int(&content, another);
        if (another)
            hardware_pack(machine->hardware, &content);
        transfer_set(WIRE_TO(&content), &machine->allowed_cpus);
        transfer_set(WIRE_TO(&content), &machine->allowed_gpus);
    }
    fwrite(content.data, 1, content.length, out);
}

void hardware_remember(const struct run_context *context, const struct inventory *inventory)
{
    for (int i = 0; i < inventory->machine_count; i++)
        if (!inventory->machines[i].hardware)
            return;
    AUTO_FREE char *path = cache_path(context, inventory);
    AUTO_FREE char *copy = xstrdup_or_null(path);
    struct error ignored;
    if (path && make_folders(dirname(copy), &ignored) == 0)
        file_replace(path, write_cache, inventory, &ignored);
}

bool hardware_guess(const struct run_context *context, struct inventory *inventory)
{
    AUTO_FREE char *path = cache_path(context, inventory);
    return read_cache(path, inventory) ||
           hardware_of_this_host(context->job, inventory, &(struct error){0}) == 0;
}

void hardware_forget(struct inventory *inventory, const struct layout *layout)
{
    AUTO_FREE bool *in_use = xcalloc((size_t)inventory->machine_count, sizeof(*in_use));
    for (int node = 0; layout && node < layout->node_count; node++)
        in_use[layout->nodes[node].machine] = true;
    for (int i = 0; i < inventory->machine_count; i++) {
        struct machine *machine = &inventory->machines[i];
        if (in_use[i])
            continue;
        hwloc_bitmap_free(TAKE(machine->allowed_cpus));
        hwloc_bitmap_free(TAKE(machine->allowed_gpus));
        machine->hardware = NULL;
    }
}
