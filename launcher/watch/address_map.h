/* What lies where in a program: whose code, and which private memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum code_owner {
    CODE_NONE,    /* the address is not in any code */
    CODE_RUNTIME, /* libc and its like, which work for whoever has called them */
    CODE_PROGRAM,
    CODE_MPI,       /* an MPI library, or a network library below it */
    CODE_FRAMEWORK, /* a library that computes, and also waits for its collectives */
};

struct address_range {
    uint64_t start, end;
    enum code_owner owner;
};

/* `{0}` is empty. The ranges are in rising order. */
struct address_map {
    struct address_range *code;
    int code_count;
    struct address_range *data; /* private and anonymous */
    int data_count;
    int traits;
};

/* Takes the text of /proc/PID/maps, and changes it. */
struct address_map address_map_parse(char *text);
void address_map_clear(struct address_map *map);

enum code_owner address_map_owner(const struct address_map *map, uint64_t address);

/* Who has called the runtime: the owner of the first word on a stack that points into other code.
 * No unwinding is needed for that, but a word that an earlier call has left can mislead. */
enum code_owner address_map_caller(const struct address_map *map, const uint64_t *stack,
                                   size_t count);
