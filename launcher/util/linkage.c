#include "util/linkage.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/env.h"
#include "util/program.h"

static const double LOADER_TIME_LIMIT = 10;
enum { NAMES_LIMIT = 64 << 20 };

/* Reads up to `size` bytes from the program's segment of the given type: from its start, or from
 * `address` in the one that holds that. Returns the bytes read. */
static size_t read_segment(const char *program, ElfW(Word) type, ElfW(Addr) address, void *into,
                           size_t size)
{
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ElfW(Ehdr) header;
    if (fd < 0 || read(fd, &header, sizeof(header)) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr)))
        return 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t offset = (off_t)(header.e_phoff + i * sizeof(segment));
        if (pread(fd, &segment, sizeof(segment), offset) != sizeof(segment))
            break;
        size_t skipped = address ? address - segment.p_vaddr : 0;
        if (segment.p_type != type || skipped >= segment.p_filesz)
            continue;
        size_t left = segment.p_filesz - skipped;
        ssize_t length =
            pread(fd, into, left < size ? left : size, (off_t)(segment.p_offset + skipped));
        return length > 0 ? (size_t)length : 0;
    }
    return 0;
}

/* Counts the entries with that tag in the dynamic section, and gives the last one's value. */
static int read_dynamic(const char *program, ElfW(Sxword) tag, size_t *value)
{
    ElfW(Dyn) entries[256];
    size_t count =
        read_segment(program, PT_DYNAMIC, 0, entries, sizeof(entries)) / sizeof(*entries);
    int found = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].d_tag == tag) {
            *value = entries[i].d_un.d_val;
            found++;
        }
    return found;
}

/* A line is "NAME => PATH (ADDRESS)" or "NAME => not found". */
static void add_library(char *line, struct strlist *libraries)
{
    char *arrow = strstr(line, " => ");
    if (!arrow)
        return;
    char *address = strrchr(arrow, '(');
    *arrow = '\0';
    if (address)
        address[-1] = '\0';
    strlist_add(libraries, address ? arrow + strlen(" => ") : line + strspn(line, "\t "));
}

void linkage_list_libraries(const char *program, char *const *env, struct strlist *libraries)
{
    /* Shells and wrappers need only libc, and are not worth a run of the loader. */
    if (read_dynamic(program, DT_NEEDED, &(size_t){0}) <= 1)
        return;
    /* Our own loader is asked, since the one that a file names could be any program. */
    char loader[PATH_MAX] = {0};
    AUTO_FREE char *resolved = realpath(program, NULL); /* $ORIGIN starts at the real file */
    if (!resolved || !read_segment("/proc/self/exe", PT_INTERP, 0, loader, sizeof(loader) - 1))
        return;
    SCOPED(strlist) tracing = strlist_copy(env);
    env_set(&tracing, "LD_TRACE_LOADED_OBJECTS", "1");
    SCOPED(buffer) listing = {0};
    struct program_call call = {.argv = (char *[]){loader, resolved, NULL},
                                .env = tracing.items,
                                .time_limit = LOADER_TIME_LIMIT,
                                .out = &listing,
                                .err = &listing};
    program_run(&call, &(struct error){0});

    SCOPED(strlist) lines = strlist_of_pieces(buffer_text(&listing), "\n");
    for (int i = 0; i < lines.count; i++)
        add_library(lines.items[i], libraries);
}

void linkage_list_symbols(const char *program, const char *prefix, struct strlist *symbols)
{
    size_t address = 0;
    size_t size = 0;
    if (!read_dynamic(program, DT_STRTAB, &address) || !read_dynamic(program, DT_STRSZ, &size) ||
        size > NAMES_LIMIT)
        return;
    AUTO_FREE char *names = xcalloc(size + 1, 1);
    size = read_segment(program, PT_LOAD, address, names, size);
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (strncasecmp(name, prefix, strlen(prefix)) == 0)
            strlist_add(symbols, name);
}
