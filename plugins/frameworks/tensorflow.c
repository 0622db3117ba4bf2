/* TensorFlow: TF_CONFIG, which lists every task's endpoint and names the rank's own task. */
#include "frameworks/framework.h"

#include <jansson.h>
#include <string.h>

#include "util/env.h"
#include "util/text.h"

static bool is_task_type(const char *name)
{
    return text_is_one_of(name, NAMES("chief", "master", "worker", "ps", "evaluator"));
}

static bool has_task_roles(const struct identity *identity)
{
    for (int i = 0; i < identity->role_count; i++)
        if (is_task_type(identity->roles[i].name))
            return true;
    return false;
}

static json_t *list_endpoints(char *const *endpoints, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_string(endpoints[i]));
    return list;
}

static json_t *configure(json_t *cluster, const char *type, int index)
{
    return json_pack("{s:o, s:{s:s, s:i}}", "cluster", cluster, "task", "type", type, "index",
                     index);
}

/* No chief, since programs commonly take both a chief and worker 0 for the master. */
static json_t *configure_workers(const struct identity *identity)
{
    json_t *workers = list_endpoints(identity->endpoints->items, identity->world.count);
    return configure(json_pack("{s:o}", "worker", workers), "worker", identity->world.index);
}

static json_t *configure_roles(const struct identity *identity)
{
    json_t *cluster = json_object();
    char *const *endpoints = identity->endpoints->items;
    FOR_EACH (role, identity->roles, identity->role_count) {
        if (is_task_type(role->name))
            json_object_set_new(cluster, role->name, list_endpoints(endpoints, role->ranks));
        endpoints += role->ranks;
    }
    return configure(cluster, identity->role->name, identity->in_role.index);
}

static int describe(const struct identity *identity, struct strlist *env, struct error *error)
{
    /* Whether it fits must not depend on the rank, so the task is given room of its own. */
    enum { TASK_ROOM = 256 };
    size_t length = TASK_ROOM;
    for (int i = 0; i < identity->endpoints->count; i++)
        length += strlen(identity->endpoints->items[i]) + strlen("\"\",");
    if (identity->endpoints->count == 0 || length > ENV_ENTRY_LIMIT)
        return fail(error, EXIT_USAGE,
                    "TF_CONFIG for %d ranks does not fit in the %d KiB of a variable\n"
                    "  run fewer ranks, or leave tensorflow out of frameworks",
                    identity->world.count, ENV_ENTRY_LIMIT / 1024);

    bool by_role = has_task_roles(identity);
    if (by_role && !is_task_type(identity->role->name))
        return 0;
    /* It would run one operation at a time there, and a task's operations wait for each other. */
    const char *cpus = identity->seat ? identity->seat->cpus : NULL;
    if (by_role && cpus && !strpbrk(cpus, ",-"))
        env_set_default(env, "TF_NUM_INTEROP_THREADS", "2");
    json_auto_t *config = by_role ? configure_roles(identity) : configure_workers(identity);
    AUTO_FREE char *text = json_dumps(config, JSON_COMPACT);
    if (!text)
        return fail(error, EXIT_INTERNAL, "cannot write TF_CONFIG: out of memory");
    env_set(env, "TF_CONFIG", text);
    return 0;
}

const struct framework tensorflow_framework = {
    .name = "tensorflow",
    .identity_variables = NAMES("TF_CONFIG"),
    .is_default = true,
    .wants_endpoints = true,
    .describe = describe,
};
