/* Reads a layout file, which people may have edited, reformatted or cut short. */
#include <errno.h>
#include <search.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "layout/file/file.h"
#include "layout/file/json_stream.h"
#include "util/file.h"
#include "util/text.h"

struct reader {
    struct json_stream stream;
    struct layout *layout;
    void *seats;       /* a search tree of the layout's seats */
    json_t *nodes;     /* by host name */
    json_t *spellings; /* from a set as the file spells it, to dlaunch's spelling */
    json_t *endings;   /* from the text of a seat, to a rank that has that seat */
    bool has_format, has_version;
};

static void keep(void *item)
{
    (void)item;
}

static void reader_clear(struct reader *reader)
{
    json_stream_clear(&reader->stream);
    layout_destroy(reader->layout);
    tdestroy(reader->seats, keep);
    json_decref(reader->nodes);
    json_decref(reader->spellings);
    json_decref(reader->endings);
}

static int refuse_field(struct reader *reader, const char *field, const char *expected)
{
    return json_stream_fail(&reader->stream, "\"%s\" of rank %d must be %s", field,
                            reader->layout->rank_count, expected);
}

/* Gives each set one spelling, so that equal sets are equal strings. The reader owns the text. */
static int read_set(struct reader *reader, const json_t *entry, const char *field, char **text)
{
    const json_t *value = json_object_get(entry, field);
    if (json_is_null(value))
        return 0;
    const char *typed = json_is_string(value) ? json_string_value(value) : "";
    json_t *spelling = json_object_get(reader->spellings, typed);
    if (!spelling) {
        AUTO_BITMAP set = bitmap_parse(typed);
        if (!set)
            return refuse_field(reader, field, "null, or a list such as \"0-3,8\"");
        AUTO_FREE char *list = bitmap_text(set);
        spelling = json_string(list);
        json_object_set_new(reader->spellings, typed, spelling);
    }
    *text = (char *)json_string_value(spelling);
    return 0;
}

/* Leaves `*text` NULL unless the field is a list. With `sorted` false, the order is kept. */
static int read_gpus(struct reader *reader, const json_t *entry, const char *field, bool sorted,
                     char **text)
{
    const char *expected = "a list of different GPU numbers, such as [2, 3]";
    const json_t *list = json_object_get(entry, field);
    if (!json_is_array(list))
        return list && !json_is_null(list) ? refuse_field(reader, field, expected) : 0;
    AUTO_BITMAP gpus = hwloc_bitmap_alloc();
    SCOPED(buffer) numbers = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        json_int_t gpu = json_is_integer(item) ? json_integer_value(item) : -1;
        if (gpu < 0 || gpu > BITMAP_LIMIT || hwloc_bitmap_isset(gpus, (unsigned)gpu))
            return refuse_field(reader, field, expected);
        hwloc_bitmap_set(gpus, (unsigned)gpu);
        buffer_printf(&numbers, "%s%d", i ? "," : "", (int)gpu);
    }
    *text = sorted ? bitmap_text_of_each(gpus) : buffer_take(&numbers);
    return 0;
}

static int read_threads(struct reader *reader, const json_t *entry, struct seat *seat)
{
    const json_t *value = json_object_get(entry, "threads");
    seat->probed = value || json_object_get(entry, "visible_gpus");
    if (!value || json_is_null(value))
        return 0;
    if (json_integer_value(value) < 1 || json_integer_value(value) > BITMAP_LIMIT)
        return refuse_field(reader, "threads", "null, or a number from 1 to 65536");
    seat->threads = (int)json_integer_value(value);
    return 0;
}

static int read_vendor(struct reader *reader, const json_t *entry, struct seat *seat)
{
    const json_t *value = json_object_get(entry, "gpu_vendor");
    if (!value)
        return 0;
    for (seat->gpu_vendor = GPU_NVIDIA; seat->gpu_vendor <= GPU_INTEL; seat->gpu_vendor++)
        if (json_is_string(value) &&
            strcmp(json_string_value(value), layout_vendor_names[seat->gpu_vendor]) == 0)
            return 0;
    return refuse_field(reader, "gpu_vendor", "\"nvidia\", \"amd\" or \"intel\"");
}

static int compare_optional(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static int compare_seats(const void *first, const void *second)
{
    const struct seat *a = first;
    const struct seat *b = second;
    const char *texts[][2] = {{a->pus, b->pus},
                              {a->cpus, b->cpus},
                              {a->gpus, b->gpus},
                              {a->visible_gpus, b->visible_gpus},
                              {a->nic, b->nic}};
    const int numbers[] = {a->probed - b->probed, a->threads - b->threads,
                           a->restricted - b->restricted, (int)a->gpu_vendor - (int)b->gpu_vendor};
    int order = 0;
    for (size_t i = 0; !order && i < LENGTH_OF(numbers); i++)
        order = numbers[i];
    for (size_t i = 0; !order && i < LENGTH_OF(texts); i++)
        order = compare_optional(texts[i][0], texts[i][1]);
    return order;
}

static const struct seat *read_seat(struct reader *reader, const json_t *entry)
{
    struct seat wanted = {.nic = (char *)json_string_value(json_object_get(entry, "nic")),
                          .restricted = json_is_true(json_object_get(entry, "restricted"))};
    AUTO_FREE char *gpus = NULL;
    AUTO_FREE char *visible_gpus = NULL;
    if (read_set(reader, entry, "pus", &wanted.pus) < 0 ||
        (json_object_get(entry, "cpus") && read_set(reader, entry, "cpus", &wanted.cpus) < 0) ||
        read_gpus(reader, entry, "gpus", true, &gpus) < 0 ||
        read_gpus(reader, entry, "visible_gpus", false, &visible_gpus) < 0 ||
        read_threads(reader, entry, &wanted) < 0 || read_vendor(reader, entry, &wanted) < 0)
        return NULL;
    wanted.gpus = gpus && *gpus ? gpus : NULL;
    wanted.visible_gpus = visible_gpus;

    struct seat **known = tfind(&wanted, &reader->seats, compare_seats);
    if (known)
        return *known;
    struct seat *seat = layout_add_seat(reader->layout, &wanted);
    tsearch(seat, &reader->seats, compare_seats);
    return seat;
}

static bool holds(const json_t *value, int number)
{
    return json_is_integer(value) && json_integer_value(value) == number;
}

/* Returns the rank's node, or -1. */
static int read_node(struct reader *reader, const json_t *entry)
{
    const char *host = json_string_value(json_object_get(entry, "host"));
    if (!host || !*host)
        return refuse_field(reader, "host", "a name");
    int node = layout_node_of_host(reader->layout, reader->nodes, host);
    const json_t *stated = json_object_get(entry, "node_rank");
    if (stated && !holds(stated, node))
        return json_stream_fail(&reader->stream,
                                "\"node_rank\" of rank %d must be %d, the number of %.80s: hosts "
                                "are numbered by their lowest rank",
                                reader->layout->rank_count, node, host);
    return node;
}

/* These two step over what they expect, and return NULL if it is not there or `text` is NULL. */
static const char *skip_text(const char *text, const char *expected)
{
    return text && text_starts_with(text, expected) ? text + strlen(expected) : NULL;
}

static const char *skip_number(const char *text, int *number)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;
    if (digits == 0 || digits > 9 || (digits > 1 && *text == '0'))
        return NULL;
    for (*number = 0; digits > 0; digits--)
        *number = *number * 10 + (*text++ - '0');
    return text;
}

/* A shortcut for large files. If the entry opens exactly as dlaunch would write the next rank of a
 * known host, this returns the rest of the entry. That rest describes the seat, and nearly always
 * the same text has been parsed before. */
static const char *find_ending(const struct reader *reader, int *node)
{
    const struct layout *layout = reader->layout;
    const struct buffer *entry = &reader->stream.text;
    int rank;
    int local_rank;
    const char *host = skip_number(skip_text(entry->data, "{\"rank\": "), &rank);
    host = skip_text(host, ", \"host\": \"");
    if (!host)
        return NULL;
    size_t length = strcspn(host, "\"\\");
    const char *rest = skip_number(skip_text(host + length, "\", \"node_rank\": "), node);
    rest = skip_text(skip_number(skip_text(rest, ", \"local_rank\": "), &local_rank), ",");
    if (!rest || rank != layout->rank_count || *node >= layout->node_count)
        return NULL;
    const struct layout_node *known = &layout->nodes[*node];
    bool is_next = local_rank == known->rank_count && strlen(known->host) == length &&
                   memcmp(known->host, host, length) == 0;
    return is_next && strlen(entry->data) == entry->length ? rest : NULL;
}

static int parse_rank(struct reader *reader)
{
    struct layout *layout = reader->layout;
    json_auto_t *entry = json_stream_parse(&reader->stream);
    if (!entry)
        return -1;
    if (!holds(json_object_get(entry, "rank"), layout->rank_count))
        return json_stream_fail(&reader->stream,
                                "rank %d should come here: ranks are listed in order, each once",
                                layout->rank_count);
    int node = read_node(reader, entry);
    const struct seat *seat = node < 0 ? NULL : read_seat(reader, entry);
    if (!seat)
        return -1;
    int local_rank = layout->nodes[node].rank_count++;
    const json_t *stated = json_object_get(entry, "local_rank");
    if (stated && !holds(stated, local_rank))
        return json_stream_fail(&reader->stream,
                                "\"local_rank\" of rank %d must be %d, its position on %s",
                                layout->rank_count, local_rank, layout->nodes[node].host);
    *ARRAY_ADD(layout->ranks, layout->rank_count) = (struct layout_rank){node, local_rank, seat};
    return 0;
}

static int read_rank(struct reader *reader)
{
    enum { ENDING_LIMIT = 1 << 16 };
    struct layout *layout = reader->layout;
    if (json_stream_cut(&reader->stream) < 0)
        return -1;
    if (layout->rank_count == RANK_LIMIT)
        return json_stream_fail(&reader->stream, "there are more ranks than the limit of %d",
                                RANK_LIMIT);
    int node;
    const char *ending = find_ending(reader, &node);
    const json_t *alike = ending ? json_object_get(reader->endings, ending) : NULL;
    if (alike) {
        const struct seat *seat = layout->ranks[json_integer_value(alike)].seat;
        *ARRAY_ADD(layout->ranks, layout->rank_count) =
            (struct layout_rank){node, layout->nodes[node].rank_count++, seat};
        return 0;
    }
    if (ending && json_object_size(reader->endings) < ENDING_LIMIT)
        json_object_set_new(reader->endings, ending, json_integer(layout->rank_count));
    return parse_rank(reader);
}

static int read_ranks(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    if (json_stream_expect(stream, '[') < 0)
        return -1;
    if (json_stream_accept(stream, ']'))
        return json_stream_fail(stream, "\"ranks\" must be a list of one rank or more");
    do {
        if (read_rank(reader) < 0)
            return -1;
    } while (json_stream_accept(stream, ','));
    return json_stream_expect(stream, ']');
}

static int refuse_format(struct reader *reader)
{
    return json_stream_fail(&reader->stream, "not a layout file, which has \"format\": \"%s\"",
                            LAYOUT_FORMAT);
}

static int read_member(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    json_auto_t *key = json_stream_value(stream);
    if (!key || json_stream_expect(stream, ':') < 0)
        return -1;
    const char *name = json_string_value(key);
    if (!name)
        return json_stream_fail(stream, "not valid JSON: a key must be a string");
    if (strcmp(name, "ranks") == 0)
        return reader->layout->rank_count ? json_stream_fail(stream, "\"ranks\" is given twice")
                                          : read_ranks(reader);
    json_auto_t *value = json_stream_value(stream);
    if (!value)
        return -1;
    if (strcmp(name, "format") == 0) {
        reader->has_format = compare_optional(json_string_value(value), LAYOUT_FORMAT) == 0;
        return reader->has_format ? 0 : refuse_format(reader);
    }
    if (strcmp(name, "version") == 0) {
        reader->has_version = true;
        if (!holds(value, LAYOUT_VERSION))
            return json_stream_fail(stream,
                                    "the file has version %.20s, but this dlaunch reads version %d",
                                    buffer_text(&stream->text), LAYOUT_VERSION);
    }
    return 0;
}

static int read_document(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    if (json_stream_accept(stream, EOF))
        return json_stream_fail(stream, "the file is empty");
    if (!json_stream_accept(stream, '{') || json_stream_accept(stream, '}'))
        return refuse_format(reader);
    do {
        if (read_member(reader) < 0)
            return -1;
    } while (json_stream_accept(stream, ','));
    if (json_stream_expect(stream, '}') < 0)
        return -1;
    if (!json_stream_accept(stream, EOF))
        return json_stream_fail(stream, "more text follows the layout");
    if (!reader->has_format)
        return refuse_format(reader);
    if (!reader->has_version || reader->layout->rank_count == 0)
        return json_stream_fail(stream, "the layout lacks \"%s\"",
                                reader->has_version ? "ranks" : "version");
    return 0;
}

struct layout *layout_read_stream(FILE *in, const char *name, struct error *error)
{
    SCOPED(reader)
    reader = {
        .stream = json_stream_open(in, name, error),
        .layout = xcalloc(1, sizeof(struct layout)),
        .nodes = json_object(),
        .spellings = json_object(),
        .endings = json_object(),
    };
    if (read_document(&reader) == 0)
        return TAKE(reader.layout);
    if (error->located)
        error_append(error, "\n  dlaunch plan --format json and --record write layout files");
    return NULL;
}

struct layout *layout_read(const char *path, struct error *error)
{
    FILE *in = fopen(path, "re");
    if (!in) {
        fail(error, EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct layout *layout = layout_read_stream(in, path, error);
    fclose(in);
    return layout;
}

/* A job file may be JSON too, so this looks for words that only a layout has. */
bool layout_file_is_one(const char *path)
{
    enum { OPENING = 4096 };
    AUTO_FREE char *text = file_read_start(path);
    AUTO_FREE char *opening = text ? xstrndup(text, OPENING) : NULL;
    return opening && text_contains_any(opening, NAMES("\"" LAYOUT_FORMAT "\"", "\"pus\""));
}
