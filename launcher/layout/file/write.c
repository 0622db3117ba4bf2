/* Writes a layout file. A Jansson tree of a million ranks takes over a gigabyte, so Jansson only
 * quotes the names. */
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "layout/file/file.h"
#include "util/file.h"

const char *const layout_vendor_names[] = {
    [GPU_NVIDIA] = "nvidia", [GPU_AMD] = "amd", [GPU_INTEL] = "intel"};

/* `text` as a JSON string. Bytes that are not UTF-8 have no place in one. */
static char *quote(const char *text)
{
    json_t *string = json_string(text);
    if (!string) {
        AUTO_FREE char *plain = xstrdup(text);
        for (char *c = plain; *c; c++)
            *c = (char)(*c & 0x80 ? '?' : *c);
        string = json_string(plain);
    }
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}

/* Over a million ranks, this is much cheaper than printf. */
#define WRITE(out, ...) write_all(out, (const char *const[]){__VA_ARGS__, NULL})

static void write_all(FILE *out, const char *const *pieces)
{
    for (; *pieces; pieces++)
        fputs_unlocked(*pieces, out);
}

static void write_set(FILE *out, const char *key, const char *set)
{
    if (set)
        WRITE(out, key, "\"", set, "\"");
    else
        WRITE(out, key, "null");
}

static void write_probed(FILE *out, const struct seat *seat)
{
    if (seat->threads)
        fprintf(out, ", \"threads\": %d", seat->threads);
    else
        WRITE(out, ", \"threads\": null");
    if (seat->visible_gpus)
        WRITE(out, ", \"visible_gpus\": [", seat->visible_gpus, "]");
    else
        WRITE(out, ", \"visible_gpus\": null");
}

static void write_seat(FILE *out, const struct seat *seat)
{
    write_set(out, ", \"pus\": ", seat->pus);
    write_set(out, ", \"cpus\": ", seat->cpus);
    WRITE(out, ", \"gpus\": [", seat->gpus ? seat->gpus : "", "]");
    if (seat->probed)
        write_probed(out, seat);
    if (seat->gpu_vendor > GPU_NVIDIA)
        WRITE(out, ", \"gpu_vendor\": \"", layout_vendor_names[seat->gpu_vendor], "\"");
    if (seat->restricted)
        WRITE(out, ", \"restricted\": true");
    if (seat->nic) {
        AUTO_FREE char *nic = quote(seat->nic);
        WRITE(out, ", \"nic\": ", nic);
    }
}

void layout_write(FILE *out, const struct layout *layout)
{
    static const struct seat unknown = {0};
    AUTO_FREE char **nodes = xcalloc((size_t)layout->node_count, sizeof(*nodes));
    for (int node = 0; node < layout->node_count; node++) {
        AUTO_FREE char *host = quote(layout->nodes[node].host);
        nodes[node] = xasprintf("\"host\": %s, \"node_rank\": %d", host, node);
    }
    fprintf(out, "{\"format\": \"%s\", \"version\": %d,\n \"ranks\": [\n", LAYOUT_FORMAT,
            LAYOUT_VERSION);
    for (int i = 0; i < layout->rank_count; i++) {
        const struct layout_rank *rank = &layout->ranks[i];
        fprintf(out, "  {\"rank\": %d, %s, \"local_rank\": %d", i, nodes[rank->node],
                rank->local_rank);
        write_seat(out, rank->seat ? rank->seat : &unknown);
        WRITE(out, i + 1 < layout->rank_count ? "},\n" : "}\n");
    }
    WRITE(out, " ]}\n");
    for (int node = 0; node < layout->node_count; node++)
        free(nodes[node]);
}

static void write_layout(FILE *out, const void *layout)
{
    layout_write(out, layout);
}

int layout_save(const char *path, const struct layout *layout, struct error *error)
{
    return file_replace(path, write_layout, layout, error);
}

int layout_check_destination(const char *path, struct error *error)
{
    struct stat status;
    /* A pipe, a terminal and an empty file from mktemp hold nothing that could be lost. */
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    /* All of it is read, since a script or a job file may merely mention the format's name. */
    AUTO(layout) *earlier = layout_read(path, &(struct error){0});
    if (earlier)
        return 0;
    return fail(error, EXIT_USAGE,
                "%s is not a layout file, so dlaunch will not write the layout over it\n"
                "  name a new file for the layout, or remove that one first",
                path);
}
