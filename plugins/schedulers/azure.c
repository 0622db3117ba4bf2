/* A multi-instance task of Azure Batch. It states no slots. */
#include "schedulers/scheduler.h"
#include "util/env.h"
#include "util/text.h"

static const char *host_list(const struct strlist *env)
{
    const char *with_commas = env_get(env, "AZ_BATCH_HOST_LIST");
    return with_commas ? with_commas : env_get(env, "AZ_BATCH_NODE_LIST");
}

static bool is_present(const struct strlist *env)
{
    return host_list(env) != NULL;
}

static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    (void)error;
    SCOPED(strlist) addresses = strlist_of_pieces(host_list(env), ",; ");
    for (int i = 0; i < addresses.count; i++)
        allocation_add_slots(allocation, addresses.items[i], 0);
    return 0;
}

const struct scheduler azure_scheduler = {
    .name = "azure",
    .title = "Azure Batch",
    .is_present = is_present,
    .read = read_allocation,
    .id_variable = "AZ_BATCH_JOB_ID",
    .host_variables = NAMES("AZ_BATCH_NODE_ID", "AZ_BATCH_IS_CURRENT_NODE_MASTER"),
};
