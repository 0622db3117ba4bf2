/* The value of placement.per_rank, as a job file has it. */
#include "spec/host_reader.h"
#include "spec/spelling.h"
#include "spec/values.h"

static int add_hosts(struct host_tally *tally, const struct node *hosts, struct error *error)
{
    int before = tally->mentions;
    if (hosts->text && host_tally_add_list(tally, hosts->text, 0, error) < 0)
        return error_locate(error, hosts->location);
    if (tally->mentions > before)
        return 0;
    return fail_at(error, hosts->location,
                   "this names no host\n  write a name, or a mapping such as {host: a, cpus: 0-3}");
}

static int read_row(struct host_tally *tally, const struct node *item, struct error *error)
{
    const struct node *host = item;
    for (int i = 0; item->kind == NODE_MAPPING && i < item->count; i++)
        if (spelled_alike(item->children[i]->key, "host") && host == item)
            host = item->children[i];
    int first_row = tally->table->row_count;
    if (add_hosts(tally, host, error) < 0)
        return -1;
    for (int i = 0; i < item->count; i++) {
        const struct node *entry = item->children[i];
        enum resource resource = 0;
        while (resource < RESOURCE_COUNT && !spelled_alike(entry->key, resource_names[resource]))
            resource++;
        if (entry == host)
            continue;
        if (resource == RESOURCE_COUNT || !entry->text)
            return fail_at(error, entry->key_location,
                           "a rank has a host, cpus or cores, and gpus, each as text\n"
                           "  quote a list that has commas, as in cpus: \"0,2\"");
        if (rank_table_state(tally->table, first_row, resource, entry->text, error) < 0)
            return error_locate(error, entry->location);
    }
    return 0;
}

static int read_table(struct field field, const struct node *value, struct error *error)
{
    SCOPED(host_tally) tally = host_tally_for_table(field.data);
    if (value->kind == NODE_TEXT)
        return add_hosts(&tally, value, error);
    for (int i = 0; i < value->count; i++)
        if (read_row(&tally, value->children[i], error) < 0)
            return -1;
    return 0;
}

static struct node *write_row(const struct rank_table *table, const struct rank_row *row)
{
    struct host host = {.name = table->hosts.items[row->host].name,
                        .slots = row->ranks > 1 ? row->ranks : 0};
    AUTO_FREE char *name = host_set_format(&(struct host_set){&host, 1});
    AUTO(node) *mapping = node_create(NODE_MAPPING);
    node_add(mapping, "host", node_of_text(name));
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        if (row->lists[resource])
            node_add(mapping, resource_names[resource], node_of_text(row->lists[resource]));
    return mapping->count > 1 ? TAKE(mapping) : node_of_text(name);
}

static struct node *write_table(struct field field)
{
    const struct rank_table *table = field.data;
    struct node *list = node_create(NODE_LIST);
    for (int i = 0; i < table->row_count; i++)
        node_add(list, NULL, write_row(table, &table->rows[i]));
    return list;
}

static void release_table(void *data)
{
    rank_table_clear(data);
}

const struct value_type rank_table_type = {.name = "a list with a host for each rank",
                                           .kinds = TAKES_TEXT | TAKES_LIST,
                                           .size = sizeof(struct rank_table),
                                           .release = release_table,
                                           .schema = "rank_table",
                                           .read = read_table,
                                           .write = write_table};
