/* The kinds of value that keys have. */
#pragma once

#include "spec/keys.h"

enum {
    TAKES_TEXT = 1 << NODE_TEXT,
    TAKES_LIST = 1 << NODE_LIST,
    TAKES_MAPPING = 1 << NODE_MAPPING,
};

/* In scalars.c. */
extern const struct value_type text_type, path_type, destination_type, program_type, count_type,
    cpus_type, boolean_type, choice_type, duration_type, time_limit_type, wall_time_type,
    memory_type, signal_type, port_range_type, map_by_type, rank_by_type, bind_to_type, stdin_type,
    image_type, size_limit_type, count_limit_type, shell_type;

/* In collections.c. */
extern const struct value_type command_type, env_type, hosts_type, words_type, lines_type,
    names_type, patterns_type, rank_list_type, roles_type, paths_type, script_type, mounts_type,
    restart_on_type, host_choice_type, resource_lists_type, cpu_list_type;

/* In explicit.c. */
extern const struct value_type rank_table_type;

/* Refuses a value that is empty or of the wrong kind, and otherwise reads it into the field. */
int field_read(struct field field, const struct node *value, struct error *error);

/* Frees what the field holds, and zeroes it. */
void field_clear(struct field field);

/* Fails with "KEY must be `expected`, not VALUE". */
int field_refuse(struct field field, const struct node *value, const char *expected,
                 struct error *error);

/* The same, with what the reference says that the key takes. */
int field_refuse_value(struct field field, const struct node *value, struct error *error);

/* Fails if `length` bytes are too many for one argument or variable. */
int value_check_length(const struct node *value, size_t length, struct error *error);

/* For a field that is one `char *`. */
void release_text(void *data);
struct node *write_text(struct field field);
