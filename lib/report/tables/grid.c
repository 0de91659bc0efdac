#include "report/tables/grid.h"

#include <assert.h>
#include <math.h>

void append_row(grid *table, grid_row *row) {
    *(table->last ? &table->last->next : &table->first) = row;
    table->last = row;
}

void add_row(grid *table, const char *label, bool has_rule_above) {
    append_row(table, NEW_ARRAY(table->memory, 1, grid_row));
    table->last->has_rule_above = has_rule_above;
    add_cell(table, (grid_cell){.text = label});
}

void add_cell(grid *table, grid_cell cell) {
    assert(table->last->count <= PAGE_MODELS);
    table->last->cells[table->last->count++] = cell;
}

void add_headings(grid *table, const char *const *headings) {
    add_row(table, *headings, false);
    table->last->is_heading = true;
    while (*++headings)
        add_cell(table, (grid_cell){.text = *headings});
}

void add_note(grid *table, const char *text) {
    for (size_t i = 0; i < table->note_count; i++)
        if (strcmp(table->notes[i], text) == 0)
            return;
    table->notes = (const char **)or_jump(
        table->memory,
        region_append(&table->memory->blocks, (const void *)table->notes, table->note_count, sizeof text));
    table->notes[table->note_count++] = text;
}

int heading_span(const grid_row *row, int column) {
    const char *text = row->is_heading && column > 0 ? row->cells[column].text : NULL;
    int end = column + 1;
    while (text && *text && end < row->count && row->cells[end].text &&
           strcmp(row->cells[end].text, text) == 0)
        end++;
    return end - column;
}

reach number_reach(const grid_cell *cell, const number_widths *widths) {
    reach found = {0, cell->stars * widths->star};
    const char *point = cell->text + strcspn(cell->text, ".e)]");
    for (const char *at = cell->text; *at; at++)
        *(at < point ? &found.left : &found.right) += strchr(".,", *at)     ? widths->point
                                                      : strchr("-+<", *at)  ? widths->sign
                                                      : strchr("()[]", *at) ? widths->bracket
                                                      : *at == 'e'          ? widths->exponent
                                                                            : widths->digit;
    return found;
}

void measure_columns(const grid *table, const number_widths *widths, reach *reaches) {
    memset(reaches, 0, (PAGE_MODELS + 1) * sizeof *reaches);
    for (const grid_row *row = table->first; row; row = row->next) {
        for (int i = 0; i < row->count; i++) {
            if (row->cells[i].kind != NUMBER_CELL)
                continue;
            const reach own = number_reach(&row->cells[i], widths);
            reaches[i] = (reach){fmax(reaches[i].left, own.left), fmax(reaches[i].right, own.right)};
        }
    }
}

double shift_to_point(const grid_cell *cell, const number_widths *widths, reach column) {
    if (cell->kind != NUMBER_CELL)
        return 0;
    const reach own = number_reach(cell, widths);
    return (column.left - own.left) - (column.right - own.right);
}
