#include "spec/policy.h"

#include <ctype.h>
#include <string.h>

#include "spec/explicit.h"
#include "spec/spelling.h"
#include "util/text.h"

#define OBJECTS "package, numa, l3cache, l2cache, l1cache, core or hwthread"

/* The first rows are in the order of enum object_type; other spellings follow. */
static const struct {
    const char *name;
    enum object_type object;
} objects[] = {
    {"node", OBJECT_NODE},       {"package", OBJECT_PACKAGE},   {"numa", OBJECT_NUMA},
    {"l3cache", OBJECT_L3CACHE}, {"l2cache", OBJECT_L2CACHE},   {"l1cache", OBJECT_L1CACHE},
    {"core", OBJECT_CORE},       {"hwthread", OBJECT_HWTHREAD}, {"socket", OBJECT_PACKAGE},
    {"l3", OBJECT_L3CACHE},      {"l2", OBJECT_L2CACHE},        {"l1", OBJECT_L1CACHE},
};

const char *object_name(enum object_type object)
{
    return objects[object].name;
}

/* Steps through the words of one policy, and keeps track of what an unknown one may have meant. */
struct reader {
    struct strlist words;
    int next;
    struct guess guess;
};

static void reader_clear(struct reader *reader)
{
    strlist_clear(&reader->words);
}

static bool at_end(const struct reader *reader)
{
    return reader->next == reader->words.count;
}

static const char *peek(const struct reader *reader)
{
    return at_end(reader) ? "" : reader->words.items[reader->next];
}

static bool advance(struct reader *reader)
{
    reader->next++;
    reader->guess = (struct guess){.typed = peek(reader)};
    return true;
}

static struct reader reader_start(const char *text)
{
    struct reader reader = {.words = strlist_of_pieces(text, ":,= \t\n")};
    reader.guess.typed = peek(&reader);
    return reader;
}

static bool take(struct reader *reader, const char *word)
{
    if (spelled_alike(peek(reader), word))
        return advance(reader);
    guess_consider(&reader->guess, word);
    return false;
}

/* Reads the number that must follow `word`, as it does in `example`. */
static int read_count(struct reader *reader, const char *word, const char *example, int *count,
                      struct error *error)
{
    if (text_to_int(peek(reader), 1, CPUS_PER_RANK_LIMIT, count) && advance(reader))
        return 0;
    return fail(error, EXIT_USAGE, "%s needs a count from 1 to %d, as in %s", word,
                CPUS_PER_RANK_LIMIT, example);
}

/* Takes any object from `largest` down. */
static bool take_object(struct reader *reader, enum object_type largest, enum object_type *object)
{
    for (size_t i = largest; i < LENGTH_OF(objects); i++) {
        if (take(reader, objects[i].name)) {
            *object = objects[i].object;
            return true;
        }
    }
    return false;
}

static int refuse_word(const struct reader *reader, const char *kind, const char *choices,
                       struct error *error)
{
    if (at_end(reader))
        return fail(error, EXIT_USAGE, "the %s is missing\n  use %s", kind, choices);
    AUTO_FREE char *meant = guess_phrase(&reader->guess);
    return fail(error, EXIT_USAGE, "dlaunch has no %s \"%.80s\"%s\n  use %s", kind, peek(reader),
                meant, choices);
}

static int read_ppr(struct reader *reader, struct map_policy *policy, struct error *error)
{
    policy->kind = MAP_PPR;
    if (read_count(reader, "ppr", "ppr:2:package", &policy->per_object, error) < 0)
        return -1;
    if (!take_object(reader, OBJECT_NODE, &policy->object))
        return refuse_word(reader, "ppr object", "node, " OBJECTS, error);
    return 0;
}

static int read_pe_list(struct reader *reader, struct map_policy *policy, struct error *error)
{
    SCOPED(strlist) pieces = {0};
    for (; isdigit((unsigned char)*peek(reader)); advance(reader))
        strlist_add(&pieces, peek(reader));
    AUTO_FREE char *list = strlist_join(&pieces, ",");
    if (*policy->pe_list || !*list || strlen(list) >= PE_LIST_SIZE)
        return fail(error, EXIT_USAGE,
                    "pe-list needs one list of under %d characters, as in pe-list=0,2,4-7",
                    PE_LIST_SIZE);
    memcpy(policy->pe_list, list, strlen(list) + 1);
    return span_list_check(list, RESOURCE_CPUS, error);
}

static int read_map_kind(struct reader *reader, struct map_policy *policy, struct error *error)
{
    if (take(reader, "ppr"))
        return read_ppr(reader, policy, error);
    if (take(reader, "plane")) {
        policy->kind = MAP_NODE;
        return read_count(reader, "plane", "plane=2", &policy->plane, error);
    }
    if (take(reader, "pe-list")) {
        policy->kind = MAP_PE_LIST;
        return read_pe_list(reader, policy, error);
    }
    if (take(reader, "seq"))
        policy->kind = MAP_SEQ;
    else if (take(reader, "slot"))
        policy->kind = MAP_SLOT;
    else if (take(reader, "node"))
        policy->kind = MAP_NODE;
    else if (take_object(reader, OBJECT_PACKAGE, &policy->object))
        policy->kind = MAP_OBJECT;
    else if (!take(reader, "auto"))
        return refuse_word(reader, "mapping policy",
                           "auto, slot, node, seq, plane=N, pe-list=LIST, ppr:N:OBJECT, " OBJECTS,
                           error);
    return 0;
}

static int read_map_modifier(struct reader *reader, struct map_policy *policy,
                             struct map_modifiers *modifiers, bool *corecpus, struct error *error)
{
    const struct {
        const char *word;
        bool *flag;
    } flags[] = {
        {"span", &policy->span},
        {"hwtcpus", &policy->hwtcpus},
        {"corecpus", corecpus},
        {"nolocal", &policy->nolocal},
        {"ordered", &policy->ordered},
        {"oversubscribe", &modifiers->oversubscribe},
        {"nooversubscribe", &modifiers->no_oversubscribe},
    };
    for (size_t i = 0; i < LENGTH_OF(flags); i++) {
        if (take(reader, flags[i].word)) {
            *flags[i].flag = true;
            return 0;
        }
    }
    if (take(reader, "pe")) {
        if (modifiers->cpus_per_rank > 0)
            return fail(error, EXIT_USAGE, "pe is given twice");
        return read_count(reader, "pe", "slot:pe=4", &modifiers->cpus_per_rank, error);
    }
    if (take(reader, "pe-list"))
        return read_pe_list(reader, policy, error);
    return refuse_word(reader, "mapping modifier",
                       "span, pe=N, pe-list=LIST, nolocal, hwtcpus, corecpus, oversubscribe or "
                       "nooversubscribe",
                       error);
}

int map_policy_parse(const char *text, struct map_policy *policy, struct map_modifiers *modifiers,
                     struct error *error)
{
    SCOPED(reader) reader = reader_start(text);
    *policy = (struct map_policy){0};
    *modifiers = (struct map_modifiers){0};
    bool only_modifiers = text[0] == ':' && !at_end(&reader);
    if (!only_modifiers && read_map_kind(&reader, policy, error) < 0)
        return -1;
    policy->hwtcpus = policy->object == OBJECT_HWTHREAD;
    bool corecpus = false;
    while (!at_end(&reader))
        if (read_map_modifier(&reader, policy, modifiers, &corecpus, error) < 0)
            return -1;
    if (policy->ordered && policy->kind != MAP_PE_LIST)
        return fail(error, EXIT_USAGE,
                    "ordered applies only to pe-list, as in pe-list=2,0:ordered");
    if (corecpus && policy->hwtcpus)
        return fail(error, EXIT_USAGE, "corecpus contradicts mapping to hardware threads");
    if (modifiers->oversubscribe && modifiers->no_oversubscribe)
        return fail(error, EXIT_USAGE, "nooversubscribe contradicts oversubscribe");
    if (policy->kind == MAP_SLOT || policy->kind == MAP_NODE)
        policy->span = false; /* mpirun takes it there, to no effect */
    if (policy->span && policy->kind != MAP_OBJECT)
        return fail(error, EXIT_USAGE, "span applies only to an object, as in package:span");
    return 0;
}

int rank_policy_parse(const char *text, struct rank_policy *policy, struct error *error)
{
    SCOPED(reader) reader = reader_start(text);
    *policy = (struct rank_policy){0};
    bool on_object = take_object(&reader, OBJECT_PACKAGE, &policy->object);
    if (take(&reader, "fill"))
        policy->kind = RANK_FILL;
    else if (take(&reader, "span"))
        policy->kind = RANK_SPAN;
    else if (on_object)
        policy->kind = RANK_OBJECT;
    else if (take(&reader, "slot"))
        policy->kind = RANK_SLOT;
    else if (take(&reader, "node"))
        policy->kind = RANK_NODE;
    else if (!take(&reader, "auto"))
        return refuse_word(&reader, "ranking policy", "auto, slot, node, fill, span, " OBJECTS,
                           error);
    if (!at_end(&reader))
        return refuse_word(&reader, "ranking modifier", "either fill or span, after an object",
                           error);
    return 0;
}

int bind_policy_parse(const char *text, struct bind_policy *policy, struct error *error)
{
    SCOPED(reader) reader = reader_start(text);
    *policy = (struct bind_policy){0};
    if (take(&reader, "none"))
        policy->kind = BIND_NONE;
    else if (take_object(&reader, OBJECT_PACKAGE, &policy->object))
        policy->kind = BIND_OBJECT;
    else if (!take(&reader, "auto"))
        return refuse_word(&reader, "binding policy", "auto, none, " OBJECTS, error);

    /* Binding is always supported on Linux, so if-supported asks for nothing. */
    take(&reader, "if-supported");
    policy->overload_allowed = take(&reader, "overload-allowed");
    if (!policy->overload_allowed)
        take(&reader, "no-overload");
    take(&reader, "if-supported");
    if (!at_end(&reader))
        return refuse_word(&reader, "binding modifier", "either overload-allowed or no-overload",
                           error);
    return 0;
}

char *map_policy_format(const struct map_policy *policy)
{
    static const char *const names[] = {
        [MAP_AUTO] = "auto", [MAP_SLOT] = "slot", [MAP_SEQ] = "seq"};
    const char *object = object_name(policy->object);
    SCOPED(strlist) words = {0};
    if (policy->kind == MAP_PPR)
        strlist_addf(&words, "ppr:%d:%s", policy->per_object, object);
    else if (policy->plane)
        strlist_addf(&words, "plane=%d", policy->plane);
    else if (policy->kind != MAP_PE_LIST)
        strlist_add(&words, names[policy->kind] ? names[policy->kind] : object);
    if (*policy->pe_list)
        strlist_addf(&words, "pe-list=%s", policy->pe_list);
    if (policy->ordered)
        strlist_add(&words, "ordered");
    if (policy->span)
        strlist_add(&words, "span");
    if (policy->hwtcpus && policy->object != OBJECT_HWTHREAD)
        strlist_add(&words, "hwtcpus");
    if (policy->nolocal)
        strlist_add(&words, "nolocal");
    return strlist_join(&words, ":");
}

char *rank_policy_format(const struct rank_policy *policy)
{
    static const char *const names[] = {
        [RANK_DEFAULT] = "auto", [RANK_SLOT] = "slot", [RANK_NODE] = "node",
        [RANK_FILL] = "fill",    [RANK_SPAN] = "span",
    };
    if (policy->kind == RANK_OBJECT)
        return xstrdup(object_name(policy->object));
    if (policy->object == OBJECT_NODE)
        return xstrdup(names[policy->kind]);
    return xasprintf("%s:%s", object_name(policy->object), names[policy->kind]);
}

char *bind_policy_format(const struct bind_policy *policy)
{
    const char *name = policy->kind == BIND_DEFAULT ? "auto"
                       : policy->kind == BIND_NONE  ? "none"
                                                    : object_name(policy->object);
    return xasprintf("%s%s", name, policy->overload_allowed ? ":overload-allowed" : "");
}
