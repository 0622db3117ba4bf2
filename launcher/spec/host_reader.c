#include "spec/host_reader.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "spec/spelling.h"
#include "util/hostlist.h"
#include "util/text.h"

enum { MENTION_LIMIT = 1 << 20 };

/* What is known of one host while a list is read. */
struct mention_count {
    int mentions;
    int bare_mentions; /* those without a count */
};

/* The index of the host with this name in any letter case. A new name is given `next`. */
static int index_of_host(struct host_tally *tally, const char *name, int next)
{
    AUTO_FREE char *key = xstrdup(name);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const json_t *known = json_object_get(tally->indices, key);
    if (known)
        return (int)json_integer_value(known);
    json_object_set_new_nocheck(tally->indices, key, json_integer(next));
    return next;
}

struct host_tally host_tally_start(struct host_set *hosts)
{
    struct host_tally tally = {.hosts = hosts, .indices = json_object()};
    for (int i = 0; i < hosts->count; i++)
        index_of_host(&tally, hosts->items[i].name, i);
    return tally;
}

struct host_tally host_tally_for_table(struct rank_table *table)
{
    return (struct host_tally){
        .hosts = &table->hosts, .indices = json_object(), .takes_positions = true, .table = table};
}

void host_tally_clear(struct host_tally *tally)
{
    json_decref(tally->indices);
    free(tally->counts);
}

int host_tally_mention(struct host_tally *tally, const char *name, int slots, struct error *error)
{
    tally->mentioned_bytes += strlen(name);
    if (++tally->mentions > MENTION_LIMIT || tally->mentioned_bytes > HOSTFILE_SIZE_LIMIT)
        return fail(error, EXIT_USAGE,
                    "with repeats, the hosts pass the limit of %d names or %d MiB", MENTION_LIMIT,
                    HOSTFILE_SIZE_LIMIT >> 20);
    int index = index_of_host(tally, name, tally->hosts->count);
    if (index == tally->hosts->count) {
        if (tally->hosts->count == HOST_LIMIT)
            return fail(error, EXIT_USAGE, "there are more hosts than the limit of %d", HOST_LIMIT);
        if (!(tally->takes_positions && host_position(name) >= 0) &&
            host_name_check(name, error) < 0)
            return -1;
        host_set_add(tally->hosts, name, 0);
    }
    while (tally->host_count <= index)
        (void)ARRAY_ADD(tally->counts, tally->host_count);
    struct mention_count *count = &tally->counts[index];
    struct host *host = &tally->hosts->items[index];
    count->mentions++;
    count->bare_mentions += slots == 0;
    host->slots += slots;
    if (host->slots + count->bare_mentions > SLOT_LIMIT)
        return fail(error, EXIT_USAGE, "%s has more slots than the limit of %d", name, SLOT_LIMIT);
    return tally->table ? rank_table_add(tally->table, index, slots ? slots : 1, error) : 0;
}

/* If a mention without a count repeats a host, every such mention counts as a slot. */
static void host_tally_count_bare_mentions(const struct host_tally *tally)
{
    bool one_a_slot = false;
    for (int i = 0; i < tally->host_count; i++)
        one_a_slot |= tally->counts[i].mentions > 1 && tally->counts[i].bare_mentions > 0;
    for (int i = 0; one_a_slot && i < tally->host_count; i++)
        tally->hosts->items[i].slots += tally->counts[i].bare_mentions;
}

static int read_slots(const char *text, int *slots, struct error *error)
{
    if (*slots > 0)
        return fail(error, EXIT_USAGE, "the slots of one host are stated twice");
    if (!text_to_int(text, 1, SLOT_LIMIT, slots))
        return fail(error, EXIT_USAGE, "slots must be a whole number from 1 to %d, not \"%.80s\"",
                    SLOT_LIMIT, text ? text : "");
    return 0;
}

/* Adds the hosts of NAMES[:SLOTS], which it cuts up. `slots` are those stated elsewhere, or 0. */
static int host_tally_add_item(struct host_tally *tally, char *item, int slots, struct error *error)
{
    if (host_is_ipv6_address(item))
        return host_tally_mention(tally, item, slots, error);
    char *colon = strrchr(item, ':');
    if (colon && colon > item && !strchr(colon, ']')) {
        *colon = '\0';
        if (read_slots(colon + 1, &slots, error) < 0)
            return -1;
    }
    size_t length = strlen(item);
    if (item[0] == '[' && item[length - 1] == ']' && strchr(item, ':')) {
        item[length - 1] = '\0';
        return host_tally_mention(tally, item + 1, slots, error);
    }
    SCOPED(strlist) names = {0};
    if (hostlist_expand(item, &names, error) < 0)
        return -1;
    for (int i = 0; i < names.count; i++)
        if (host_tally_mention(tally, names.items[i], slots, error) < 0)
            return -1;
    return 0;
}

int host_tally_add_list(struct host_tally *tally, const char *list, int slots, struct error *error)
{
    for (;;) {
        AUTO_FREE char *item = hostlist_next_item(&list);
        if (!item)
            return 0;
        if (host_tally_add_item(tally, item, slots, error) < 0)
            return -1;
    }
}

static int parse_list(struct host_set *hosts, const char *text, bool takes_positions,
                      struct error *error)
{
    SCOPED(host_tally) tally = host_tally_start(hosts);
    tally.takes_positions = takes_positions;
    if (host_tally_add_list(&tally, text, 0, error) < 0)
        return -1;
    if (tally.mentions == 0)
        return fail(error, EXIT_USAGE, "the host list names no host");
    host_tally_count_bare_mentions(&tally);
    return 0;
}

int host_set_parse(struct host_set *hosts, const char *text, struct error *error)
{
    return parse_list(hosts, text, false, error);
}

int host_set_parse_choice(struct host_set *hosts, const char *text, struct error *error)
{
    return parse_list(hosts, text, true, error);
}

/* After its hosts, a line may have slots=N, max_slots=N, or a bare count. */
static int host_tally_add_line(struct host_tally *tally, char *line, struct error *error)
{
    char *rest;
    const char *names = strtok_r(line, " \t", &rest);
    int slots = 0, most = 0;
    if (!names)
        return 0;
    for (const char *word; (word = strtok_r(NULL, " \t=", &rest));) {
        int *count = &slots;
        if (spelled_alike(word, "max_slots"))
            count = &most;
        else if (!isdigit((unsigned char)*word) && !spelled_alike(word, "slots") &&
                 !spelled_alike(word, "cpu") && !spelled_alike(word, "count"))
            return fail(error, EXIT_USAGE,
                        "unexpected \"%.80s\" after a host's name\n"
                        "  a line is NAME, NAME:SLOTS or NAME slots=SLOTS",
                        word);
        if (!isdigit((unsigned char)*word))
            word = strtok_r(NULL, " \t=", &rest);
        if (read_slots(word, count, error) < 0)
            return -1;
    }
    if (most > 0 && slots > most)
        return fail(error, EXIT_USAGE, "slots=%d is more than max_slots=%d", slots, most);
    return host_tally_add_list(tally, names, slots ? slots : most, error);
}

int host_tally_add_file(struct host_tally *tally, const struct source *hostfile,
                        struct error *error)
{
    for (const char *next = hostfile->text; *(next += strspn(next, " \t\n"));
         next = strchrnul(next, '\n')) {
        AUTO_FREE char *line = xstrndup(next, strcspn(next, "#\n"));
        if (host_tally_add_line(tally, line, error) < 0)
            return error_locate(error, source_locate(hostfile, (size_t)(next - hostfile->text)));
    }
    return tally->mentions ? 0 : fail(error, EXIT_USAGE, "%s names no host", hostfile->name);
}

int host_set_read_source(struct host_set *hosts, const struct source *hostfile, struct error *error)
{
    SCOPED(host_tally) tally = host_tally_start(hosts);
    if (host_tally_add_file(&tally, hostfile, error) < 0)
        return -1;
    host_tally_count_bare_mentions(&tally);
    return 0;
}

int host_set_read(struct host_set *hosts, const char *path, struct error *error)
{
    AUTO(source) *hostfile = source_read(path, HOSTFILE_SIZE_LIMIT, error);
    return hostfile ? host_set_read_source(hosts, hostfile, error) : -1;
}
