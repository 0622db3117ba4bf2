/* Values that are one word or number. */
#include "spec/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spec/draft_fields.h"
#include "spec/result_pattern.h"
#include "spec/spelling.h"
#include "util/clock.h"
#include "util/duration.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#define SCALAR(description, field_type)                                                            \
    .name = (description), .kinds = TAKES_TEXT, .size = sizeof(field_type)
#define TEXT_FIELD(description)                                                                    \
    SCALAR(description, char *), .release = release_text, .write = write_text

enum { LAST_PORT = 65535 };

static int read_text(struct field field, const struct node *value, struct error *error)
{
    if (strlen(value->text) >= PATH_MAX)
        return fail(error, EXIT_USAGE, "%s is longer than the limit of %d bytes", field.key->name,
                    PATH_MAX - 1);
    *(char **)field.data = xstrdup(value->text);
    return 0;
}

static int read_shell(struct field field, const struct node *value, struct error *error)
{
    *(char **)field.data = xstrdup(value->text);
    return value_check_length(value, strlen(value->text), error);
}

static int read_path(struct field field, const struct node *value, struct error *error)
{
    char **path = field.data;
    *path = source_resolve_path(value->location.source, value->text, error);
    return *path ? 0 : -1;
}

/* A final slash says that a folder is meant, though it may not exist yet. */
static int read_destination(struct field field, const struct node *value, struct error *error)
{
    char **path = field.data;
    if (read_path(field, value, error) < 0)
        return -1;
    if (*basename(value->text) == '\0') {
        AUTO_FREE char *folder = *path;
        *path = path_join(folder, "");
    }
    return 0;
}

/* As in a shell, only a name with a slash is a path. */
static int read_program(struct field field, const struct node *value, struct error *error)
{
    return (strchr(value->text, '/') ? read_path : read_text)(field, value, error);
}

static int index_of_word(const char *const *words, const char *typed)
{
    for (int i = 0; words[i]; i++)
        if (spelled_alike(typed, words[i]))
            return i;
    return -1;
}

static bool looks_like_image_file(const char *text)
{
    const char *const *endings = NAMES(".sif", ".simg", ".img", ".sqsh", ".sqfs", ".squashfs");
    const char *ending = strchr(text, ':') ? NULL : strrchr(text, '.');
    return strchr("/.~", text[0]) || (ending && index_of_word(endings, ending) >= 0);
}

/* A registry's names have slashes too. So the value is a path only if it looks like the name of an
 * image file, or if such a file exists. */
static int read_image(struct field field, const struct node *value, struct error *error)
{
    if (spelled_alike(value->text, "none"))
        return 0;
    AUTO_FREE char *path = source_resolve_path(value->location.source, value->text, error);
    bool is_path = looks_like_image_file(value->text) || (path && access(path, F_OK) == 0);
    return (is_path ? read_path : read_text)(field, value, error);
}

const struct value_type text_type = {TEXT_FIELD("text"), .read = read_text};
const struct value_type shell_type = {TEXT_FIELD("a shell command"), .read = read_shell};
const struct value_type path_type = {TEXT_FIELD("a path"), .read = read_path};
const struct value_type destination_type = {TEXT_FIELD("a path"), .read = read_destination};
const struct value_type program_type = {TEXT_FIELD("a name or a path"), .read = read_program};
const struct value_type image_type = {TEXT_FIELD("an image's name or path"), .read = read_image};

static int read_count(struct field field, const struct node *value, struct error *error)
{
    if (text_to_int(value->text, field.key->least, field.key->most, field.data))
        return 0;
    return field_refuse_value(field, value, error);
}

static struct node *write_count(struct field field)
{
    int count = *(int *)field.data;
    return count ? node_printf("%d", count) : NULL;
}

static int read_cpus(struct field field, const struct node *value, struct error *error)
{
    if (!spelled_alike(value->text, "auto"))
        return read_count(field, value, error);
    *(int *)field.data = CPUS_AUTO;
    return 0;
}

static struct node *write_cpus(struct field field)
{
    return *(int *)field.data == CPUS_AUTO ? node_of_text("auto") : write_count(field);
}

const struct value_type count_type = {SCALAR("a whole number", int), .schema = "count",
                                      .read = read_count, .write = write_count};
const struct value_type cpus_type = {SCALAR("auto or a whole number", int),
                                     .schema = "count_or_auto", .read = read_cpus,
                                     .write = write_cpus};

static int read_boolean(struct field field, const struct node *value, struct error *error)
{
    static const char *const pairs[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = index_of_word(pairs, value->text);
    if (index < 0)
        return field_refuse_value(field, value, error);
    *(bool *)field.data = index % 2;
    return 0;
}

static struct node *write_boolean(struct field field)
{
    return node_of_text(*(bool *)field.data ? "true" : "false");
}

static int read_choice(struct field field, const struct node *value, struct error *error)
{
    int index = index_of_word(field.key->choices, value->text);
    if (index < 0)
        return field_refuse_value(field, value, error);
    *(unsigned *)field.data = (unsigned)index;
    return 0;
}

static struct node *write_choice(struct field field)
{
    return node_of_text(field.key->choices[*(unsigned *)field.data]);
}

const struct value_type boolean_type = {SCALAR("true or false", bool), .schema = "boolean",
                                        .read = read_boolean, .write = write_boolean};
const struct value_type choice_type = {SCALAR("a word", unsigned), .read = read_choice,
                                       .write = write_choice};

static int read_duration(struct field field, const struct node *value, struct error *error)
{
    double seconds;
    if (duration_parse(value->text, &seconds, error) < 0)
        return -1;
    *(double *)field.data = round(seconds * 1000) / 1000;
    return 0;
}

static int read_time_limit(struct field field, const struct node *value, struct error *error)
{
    double *seconds = field.data;
    if (spelled_alike(value->text, "none"))
        *seconds = NEVER;
    else if (read_duration(field, value, error) < 0)
        return -1;
    return *seconds > 0 ? 0 : field_refuse(field, value, "more than zero, or none", error);
}

/* A bare number is minutes to some batch systems and seconds to others. */
static int read_wall_time(struct field field, const struct node *value, struct error *error)
{
    if (!value->text[strspn(value->text, "0123456789.")])
        return field_refuse(field, value, "a time with its unit, as in 90m or 01:30:00", error);
    if (read_duration(field, value, error) < 0)
        return -1;
    return *(double *)field.data >= 1 ? 0 : field_refuse(field, value, "a second or more", error);
}

static struct node *write_duration(struct field field)
{
    double seconds = *(double *)field.data;
    return isinf(seconds) ? node_of_text("none") : node_printf("%.15gs", seconds);
}

const struct value_type duration_type = {SCALAR("a length of time", double), .schema = "duration",
                                         .read = read_duration, .write = write_duration};
const struct value_type time_limit_type = {SCALAR("a length of time or none", double),
                                           .schema = "time_limit", .read = read_time_limit,
                                           .write = write_duration};
const struct value_type wall_time_type = {SCALAR("a length of time", double),
                                          .schema = "time_with_unit", .read = read_wall_time,
                                          .write = write_duration};

/* K, M, G and T are powers of 1024, as batch systems have them. */
static int read_memory(struct field field, const struct node *value, struct error *error)
{
    static const char prefixes[] = "KMGT";
    AUTO_FREE char *digits = xstrndup(value->text, strspn(value->text, "0123456789."));
    char *end;
    double number = strtod(digits, &end);
    const char *unit = value->text + strlen(digits);
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    bool known = prefix && index_of_word((const char *[]){"", "b", "ib", NULL}, unit + 1) >= 0;
    double bytes = known ? ldexp(number, 10 * (int)(prefix - prefixes + 1)) : 0;
    if (*end || bytes < 1 || bytes > 0x1p60)
        return field_refuse(field, value, "a size with its unit, as in 500M or 64G", error);
    *(uint64_t *)field.data = (uint64_t)ceil(bytes);
    return 0;
}

static int read_signal(struct field field, const struct node *value, struct error *error)
{
    static const char *const names[] = {"USR1", "USR2", "INT", "TERM", NULL};
    static const int signals[] = {SIGUSR1, SIGUSR2, SIGINT, SIGTERM};
    int index = index_of_word(names, value->text + (strncasecmp(value->text, "SIG", 3) ? 0 : 3));
    if (index < 0)
        return field_refuse_value(field, value, error);
    *(int *)field.data = signals[index];
    return 0;
}

static struct node *write_memory(struct field field)
{
    double amount = (double)*(uint64_t *)field.data / 1024;
    const char *prefix = "KMGT";
    for (; prefix[1] && amount > 0 && fmod(amount, 1024) == 0; prefix++)
        amount /= 1024;
    return node_printf("%.*f%c", amount == floor(amount) ? 0 : 10, amount, *prefix);
}

static struct node *write_signal(struct field field)
{
    int signal = *(int *)field.data;
    return signal ? node_of_text(signal_name(signal) + strlen("SIG")) : NULL;
}

const struct value_type memory_type = {SCALAR("a size", uint64_t), .schema = "size",
                                       .read = read_memory, .write = write_memory};
const struct value_type signal_type = {SCALAR("USR1, USR2, INT or TERM", int), .schema = "signal",
                                       .read = read_signal, .write = write_signal};

/* A size needs its unit, since ulimit counts in KiB or blocks and the kernel in bytes. */
static int read_limit(struct field field, const struct node *value, struct error *error)
{
    struct limit_spec *limit = field.data;
    bool is_size = field.key->type == &size_limit_type;
    int count;
    limit->stated = true;
    if (spelled_alike(value->text, "unlimited"))
        limit->value = LIMIT_UNLIMITED;
    else if (text_to_int(value->text, 0, is_size ? 0 : INT_MAX, &count))
        limit->value = (uint64_t)count;
    else if (!is_size || read_memory((struct field){field.key, &limit->value}, value, error) < 0)
        return field_refuse_value(field, value, error);
    return 0;
}

static struct node *write_limit(struct field field)
{
    const struct limit_spec *limit = field.data;
    if (!limit->stated)
        return NULL;
    if (limit->value == LIMIT_UNLIMITED)
        return node_of_text("unlimited");
    if (limit->value == 0 || field.key->type != &size_limit_type)
        return node_printf("%" PRIu64, limit->value);
    return node_printf("%.17gK", (double)limit->value / 1024);
}

const struct value_type size_limit_type = {
    SCALAR("0, unlimited or a size with its unit, as in 512M", struct limit_spec),
    .schema = "size_limit", .read = read_limit, .write = write_limit};
const struct value_type count_limit_type = {
    SCALAR("a whole number or unlimited", struct limit_spec), .schema = "count_limit",
    .read = read_limit, .write = write_limit};

static int read_stdin(struct field field, const struct node *value, struct error *error)
{
    int *rank = field.data;
    if (spelled_alike(value->text, "all"))
        *rank = STDIN_ALL;
    else if (spelled_alike(value->text, "none"))
        *rank = STDIN_NONE;
    else if (!text_to_int(value->text, 0, RANK_LIMIT - 1, rank))
        return field_refuse_value(field, value, error);
    return 0;
}

static struct node *write_stdin(struct field field)
{
    int rank = *(int *)field.data;
    return rank >= 0 ? node_printf("%d", rank) : node_of_text(rank == STDIN_ALL ? "all" : "none");
}

const struct value_type stdin_type = {SCALAR("a rank, all or none", int), .schema = "stdin",
                                      .read = read_stdin, .write = write_stdin};

static int read_port_range(struct field field, const struct node *value, struct error *error)
{
    struct port_range *range = field.data;
    SCOPED(strlist) ends = strlist_of_pieces(value->text, "- ");
    if (ends.count == 2 && text_to_int(ends.items[0], 1, LAST_PORT, &range->first) &&
        text_to_int(ends.items[1], range->first, LAST_PORT, &range->last))
        return 0;
    return field_refuse(field, value, "two ports, the lower first, as in 20000-20999", error);
}

static struct node *write_port_range(struct field field)
{
    const struct port_range *range = field.data;
    return range->first ? node_printf("%d-%d", range->first, range->last) : NULL;
}

const struct value_type port_range_type = {SCALAR("a range of ports", struct port_range),
                                           .schema = "port_range", .read = read_port_range,
                                           .write = write_port_range};

static int read_map_by(struct field field, const struct node *value, struct error *error)
{
    struct map_by *map_by = field.data;
    return map_policy_parse(value->text, &map_by->policy, &map_by->modifiers, error);
}

static int read_rank_by(struct field field, const struct node *value, struct error *error)
{
    return rank_policy_parse(value->text, field.data, error);
}

static int read_bind_to(struct field field, const struct node *value, struct error *error)
{
    return bind_policy_parse(value->text, field.data, error);
}

static struct node *write_map_by(struct field field)
{
    AUTO_FREE char *text = map_policy_format(&((struct map_by *)field.data)->policy);
    return node_of_text(text);
}

static struct node *write_rank_by(struct field field)
{
    AUTO_FREE char *text = rank_policy_format(field.data);
    return node_of_text(text);
}

static struct node *write_bind_to(struct field field)
{
    AUTO_FREE char *text = bind_policy_format(field.data);
    return node_of_text(text);
}

const struct value_type map_by_type = {SCALAR("a policy", struct map_by), .schema = "map_by",
                                       .read = read_map_by, .write = write_map_by};
const struct value_type rank_by_type = {SCALAR("a policy", struct rank_policy), .schema = "rank_by",
                                        .read = read_rank_by, .write = write_rank_by};
const struct value_type bind_to_type = {SCALAR("a policy", struct bind_policy), .schema = "bind_to",
                                        .read = read_bind_to, .write = write_bind_to};

static int read_result(struct field field, const struct node *value, struct error *error)
{
    regex_t pattern;
    if (read_text(field, value, error) < 0 ||
        result_pattern_compile(&pattern, value->text, error) < 0)
        return -1;
    regfree(&pattern);
    return 0;
}

const struct value_type result_type = {TEXT_FIELD("a regular expression"), .read = read_result};
