#include "cli/colon_form.h"

#include <string.h>

#include "util/text.h"

/* The key that a flag has set, without its section. That of --set counts as none. */
static const char *key_of(const struct document *setting)
{
    const struct node *entry = setting->root->children[0];
    if (strcmp(setting->source->name, "--set") == 0)
        return "";
    return strcmp(entry->key, "placement") == 0 ? entry->children[0]->key : entry->key;
}

static void move_to_role(struct document *setting, int program)
{
    AUTO_FREE char *path = xasprintf("roles.app%d", program);
    struct node *root = node_create(NODE_MAPPING);
    node_put(root, path, setting->root);
    node_attribute(root, setting->source);
    setting->root = root;
}

/* Before the first program, -x and -H hold for all programs, as they do in Open MPI 5. */
static bool is_for_one_program(const struct document *setting, int program)
{
    const char *key = key_of(setting), *flag = setting->source->name;
    if (strcmp(key, "env") == 0)
        return text_matches_any(flag, NAMES("*-env")) || (program > 0 && !strstr(flag, "genv"));
    if (strcmp(key, "hosts") == 0)
        return program > 0;
    return text_is_one_of(key, NAMES("ranks", "workdir", "cpus_per_rank", "gpus_per_rank"));
}

int colon_form_add(struct colon_form *form, const struct strlist *command, struct error *error)
{
    struct job_request *request = form->request;
    int program = form->program_count++;
    bool has_ranks = false, has_hosts = false;
    if (command->count == 0)
        return fail(error, EXIT_USAGE, "a program is missing beside a \":\"\n  " COLON_ADVICE);
    job_request_set(request, command->items[0], "command", node_of_words(command));
    move_to_role(&request->settings[request->setting_count - 1], program);

    for (int i = form->next_setting; i < request->setting_count - 1; i++) {
        struct document *setting = &request->settings[i];
        has_ranks |= strcmp(key_of(setting), "ranks") == 0;
        has_hosts |= strcmp(key_of(setting), "hosts") == 0;
        if (is_for_one_program(setting, program))
            move_to_role(setting, program);
        else if (program > 0)
            return fail(error, EXIT_USAGE,
                        "%s applies to the whole job, but it follows a \":\"\n"
                        "  put it before the first program",
                        setting->source->name);
    }
    form->next_setting = request->setting_count;
    form->host_settings += has_hosts && program > 0;
    if (has_ranks)
        return 0;
    return fail(error, EXIT_USAGE,
                "\":\" separates programs, and \"%.80s\" has no -n\n"
                "  give each program its ranks, as in: dlaunch -n 1 ./a : -n 2 ./b\n"
                "  " COLON_ADVICE,
                command->items[0]);
}

/* Once a later program names hosts, those before the first program are that program's own. */
int colon_form_finish(struct colon_form *form, struct error *error)
{
    if (form->host_settings == 0)
        return 0;
    bool first_has_hosts = false;
    FOR_EACH (setting, form->request->settings, form->request->setting_count) {
        if (strcmp(key_of(setting), "hosts") != 0)
            continue;
        move_to_role(setting, 0);
        first_has_hosts = true;
    }
    if (first_has_hosts && form->host_settings == form->program_count - 1)
        return 0;
    return fail(error, EXIT_USAGE,
                "only some of the programs name their hosts\n"
                "  give each program -H, or give -H once, before the first program");
}
