#include "spec/rankfile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "spec/host_reader.h"
#include "spec/spelling.h"
#include "util/text.h"

/* A byte-order mark and the zeros of UTF-16 are skipped like blanks. */
bool looks_like_rankfile(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    int first = ' ';
    for (int i = 0; i < 4096 && first != EOF && (first <= ' ' || first > '~'); i++)
        first = getc(file);
    fclose(file);
    return first == '#' || first == 'r' || first == 'R';
}

struct line {
    int rank;
    size_t offset;
    struct rank_row row;
};

static int read_line(struct host_tally *tally, const char *text, int *rank, struct error *error)
{
    SCOPED(strlist) words = strlist_of_pieces(text, " \t=");
    char **word = words.items;
    if ((words.count != 3 && words.count != 5) || !spelled_alike(word[0], "rank") ||
        !text_to_int(word[1], 0, RANK_LIMIT - 1, rank) ||
        (word[3] && !spelled_alike(word[3], "slot") && !spelled_alike(word[3], "slots")))
        return fail(error, EXIT_USAGE,
                    "a rankfile's line is \"rank N=HOST slot=CORES\", as in rank 0=node1 slot=0-3");
    if (host_tally_mention(tally, word[2], 0, error) < 0)
        return -1;
    struct rank_table *table = tally->table;
    return word[3] ? rank_table_state(table, table->row_count - 1, RESOURCE_CORES, word[4], error)
                   : 0;
}

static int compare_lines(const void *first, const void *second)
{
    const struct line *a = first, *b = second;
    return a->rank != b->rank ? a->rank - b->rank
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

static int check_ranks(const struct line *lines, int count, const struct source *file,
                       struct error *error)
{
    for (int rank = 0; rank < count; rank++) {
        if (lines[rank].rank == rank)
            continue;
        struct location here = source_locate(file, lines[rank].offset);
        if (lines[rank].rank < rank)
            return fail_at(error, here, "rank %d is already on line %d", rank - 1,
                           source_locate(file, lines[rank - 1].offset).line + 1);
        return fail_at(error, here,
                       "there is a rank %d, but no rank %d\n  give every rank a line, from rank 0",
                       lines[rank].rank, rank);
    }
    return 0;
}

int rank_table_read_rankfile(struct rank_table *table, const char *path, struct error *error)
{
    AUTO(source) *file = source_read(path, HOSTFILE_SIZE_LIMIT, error);
    if (!file)
        return -1;
    SCOPED(host_tally) tally = host_tally_for_table(table);
    AUTO_FREE struct line *lines = NULL;
    int count = 0;
    for (const char *next = file->text; *(next += strspn(next, " \t\n"));
         next = strchrnul(next, '\n')) {
        if (*next == '#')
            continue;
        AUTO_FREE char *text = xstrndup(next, strcspn(next, "#\n"));
        struct line *line = ARRAY_ADD(lines, count);
        line->offset = (size_t)(next - file->text);
        if (read_line(&tally, text, &line->rank, error) < 0)
            return error_locate(error, source_locate(file, line->offset));
        line->row = table->rows[count - 1];
    }
    if (count == 0)
        return fail(error, EXIT_USAGE, "the rankfile %s names no rank", path);
    qsort(lines, (size_t)count, sizeof(*lines), compare_lines);
    for (int rank = 0; rank < count; rank++)
        table->rows[rank] = lines[rank].row;
    return check_ranks(lines, count, file, error);
}

int rank_table_read_hostfile(struct rank_table *table, const char *path, struct error *error)
{
    AUTO(source) *hostfile = source_read(path, HOSTFILE_SIZE_LIMIT, error);
    SCOPED(host_tally) tally = host_tally_for_table(table);
    return hostfile ? host_tally_add_file(&tally, hostfile, error) : -1;
}
