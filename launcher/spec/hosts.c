#include "spec/hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/address.h"
#include "util/hostlist.h"
#include "util/text.h"

void host_set_clear(struct host_set *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        free(hosts->items[i].name);
    free(hosts->items);
    *hosts = (struct host_set){0};
}

struct host *host_set_add(struct host_set *hosts, const char *name, int slots)
{
    struct host *host = ARRAY_ADD(hosts->items, hosts->count);
    host->name = xstrdup(name);
    host->slots = slots;
    return host;
}

struct host *host_set_add_copy(struct host_set *hosts, const struct host *model)
{
    struct host *host = ARRAY_ADD(hosts->items, hosts->count);
    *host = *model;
    host->name = xstrdup(model->name);
    return host;
}

int host_set_find(const struct host_set *hosts, const char *name, int start)
{
    for (int step = 0; step < hosts->count; step++) {
        int i = ((start > 0 ? start : 0) + step) % hosts->count;
        if (strcmp(hosts->items[i].name, name) == 0)
            return i;
    }
    return -1;
}

static bool is_plain_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_' && (c == name || !strchr(".-", *c)))
            return false;
    return *name != '\0';
}

bool host_is_ipv6_address(const char *name)
{
    const char *zone = strchrnul(name, '%');
    AUTO_FREE char *address = xstrndup(name, (size_t)(zone - name));
    struct in6_addr parsed;
    return inet_pton(AF_INET6, address, &parsed) == 1 && (!*zone || is_plain_name(zone + 1));
}

int host_name_check(const char *name, struct error *error)
{
    if (*name && !name[strspn(name, "0123456789")])
        return fail(error, EXIT_USAGE,
                    "\"%.80s\" is a number, not a host\n  write slots as in node1:4", name);
    if (strlen(name) <= HOST_NAME_LIMIT && (is_plain_name(name) || host_is_ipv6_address(name)))
        return 0;
    return fail(
        error, EXIT_USAGE, "\"%.80s\" is not a host name or an address\n  %s", name,
        strchr(name, '@')
            ? "set the user's name in ~/.ssh/config instead"
            : "a name has ASCII letters, digits, dots, - and _, and starts with no - or dot");
}

int host_position(const char *name)
{
    int position;
    return strncasecmp(name, "+n", 2) == 0 && text_to_int(name + 2, 0, HOST_LIMIT - 1, &position)
               ? position
               : -1;
}

int host_set_leave_out_local(struct host_set *hosts, struct error *error)
{
    int kept = 0;
    for (int i = 0; i < hosts->count; i++) {
        if (is_this_host(hosts->items[i].name))
            free(hosts->items[i].name);
        else
            hosts->items[kept++] = hosts->items[i];
    }
    hosts->count = kept;
    if (kept > 0)
        return 0;
    return fail(error, EXIT_USAGE,
                "nolocal keeps ranks off %s, but the job has no other host\n"
                "  add hosts, or remove nolocal from placement.map_by",
                this_host_name());
}

struct strlist host_set_names(const struct host_set *hosts, int count)
{
    struct strlist names = {0};
    for (int i = 0; i < count && i < hosts->count; i++)
        strlist_add(&names, hosts->items[i].name);
    return names;
}

/* Adds an item for each run of alike names among hosts that have the same slots. */
static void add_items(struct strlist *items, const struct strlist *names, int slots)
{
    AUTO_FREE char *list = hostlist_compress(names);
    const char *cursor = list;
    for (char *item; (item = hostlist_next_item(&cursor)); free(item)) {
        bool address = strchr(item, ':');
        if (slots == 0)
            strlist_add(items, item);
        else
            strlist_addf(items, address ? "[%s]:%d" : "%s:%d", item, slots);
    }
}

char *host_set_format(const struct host_set *hosts)
{
    SCOPED(strlist) items = {0};
    for (int i = 0; i < hosts->count;) {
        const struct host *first = &hosts->items[i++];
        SCOPED(strlist) names = {0};
        strlist_add(&names, first->name);
        while (i < hosts->count && hosts->items[i].slots == first->slots &&
               is_plain_name(first->name) && is_plain_name(hosts->items[i].name))
            strlist_add(&names, hosts->items[i++].name);
        add_items(&items, &names, first->slots);
    }
    return strlist_join(&items, ",");
}
