/* A layout as a table with one line a rank. */
#include <string.h>

#include "layout/render/render.h"

enum column { RANK, ROLE, HOST, NODE, LOCAL, CORES, PUS, CPUS, NUMA, GPUS, NIC, COLUMN_COUNT };

/* A column in which no rank has anything to say is left out. */
static const char *const headings[COLUMN_COUNT] = {
    "RANK", "ROLE", "HOST", "NODE", "LOCAL", "CORES", "PUS", "OS-CPUS", "NUMA", "GPUS", "NIC",
};

struct row {
    const char *cells[COLUMN_COUNT];
    char digits[COLUMN_COUNT][12];
};

/* Tables reach a million lines, where printf would be most of the time. */
static void set_number(struct row *row, enum column column, int number)
{
    char *digit = row->digits[column] + sizeof(row->digits[column]) - 1;
    *digit = '\0';
    do
        *--digit = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    row->cells[column] = digit;
}

static void fill_row(struct row *row, const struct layout *layout, const struct job *job, int index)
{
    static const struct seat unknown = {0};
    const struct layout_rank *rank = &layout->ranks[index];
    const struct seat *seat = rank->seat ? rank->seat : &unknown;
    set_number(row, RANK, index);
    set_number(row, NODE, rank->node);
    set_number(row, LOCAL, rank->local_rank);
    row->cells[ROLE] =
        job->role_count > 1 ? role_of_rank(job->roles, job->role_count, index)->name : NULL;
    row->cells[HOST] = layout->nodes[rank->node].host;
    row->cells[CORES] = seat->cores;
    row->cells[PUS] = seat->pus ? seat->pus : rank->seat ? "unbound" : "unknown";
    row->cells[CPUS] = seat->cpus;
    row->cells[NUMA] = seat->numa;
    row->cells[GPUS] = seat->gpus;
    row->cells[NIC] = seat->nic;
}

static void write_row(FILE *out, const struct row *row, const size_t *widths, struct buffer *line)
{
    size_t start = 0;
    line->length = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (widths[column] == 0)
            continue;
        const char *cell = row->cells[column] ? row->cells[column] : "-";
        size_t length = strlen(cell);
        bool is_numeric = column == RANK || column == NODE || column == LOCAL;
        size_t gap = start + (is_numeric ? widths[column] - length : 0) - line->length;
        char *room = memset(buffer_reserve(line, gap + length), ' ', gap);
        memcpy(room + gap, cell, length + 1);
        buffer_commit(line, gap + length);
        start += widths[column] + 2;
    }
    buffer_add(line, "\n", 1);
    fwrite(line->data, 1, line->length, out);
}

void layout_render_table(FILE *out, const struct layout *layout, const struct job *job)
{
    struct row row;
    size_t widths[COLUMN_COUNT] = {0};
    for (int rank = 0; rank < layout->rank_count; rank++) {
        fill_row(&row, layout, job, rank);
        for (enum column column = 0; column < COLUMN_COUNT; column++) {
            size_t length = row.cells[column] ? strlen(row.cells[column]) : 0;
            if (length > widths[column])
                widths[column] = length;
        }
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        row.cells[column] = headings[column];
        if (widths[column] > 0 && widths[column] < strlen(row.cells[column]))
            widths[column] = strlen(row.cells[column]);
    }
    SCOPED(buffer) line = {0};
    write_row(out, &row, widths, &line);
    for (int rank = 0; rank < layout->rank_count; rank++) {
        fill_row(&row, layout, job, rank);
        write_row(out, &row, widths, &line);
    }
}
