#include "report/tables/grid.h"

#include <assert.h>
#include <math.h>

grid_row *new_row(const grid *table, const char *label, row_kind kind) {
    grid_row *row = NEW_ARRAY(table->memory, 1, grid_row);
    *row = (grid_row){
        .kind = kind, .count = table->columns, .cells = NEW_ARRAY(table->memory, table->columns, grid_cell)};
    row->cells[0].text = label;
    return row;
}

bool is_filled(const grid_row *row) {
    for (int i = 1; i < row->count; i++)
        if (row->cells[i].text)
            return true;
    return false;
}

void append_row(grid *table, grid_row *row) {
    row->has_rule_above = table->is_rule_due;
    table->is_rule_due = false;
    *(table->last ? &table->last->next : &table->first) = row;
    table->last = row;
}

void append_if_filled(grid *table, grid_row *row) {
    if (is_filled(row))
        append_row(table, row);
}

void add_row(grid *table, const char *label, bool has_rule_above) {
    table->is_rule_due = has_rule_above;
    append_row(table, new_row(table, label, BODY_ROW));
    table->last->count = 1;
}

void add_cell(grid *table, grid_cell cell) {
    assert(table->last->count < table->columns);
    table->last->cells[table->last->count++] = cell;
}

void add_headings(grid *table, const char *const *headings) {
    while (headings[table->columns])
        table->columns++;
    add_row(table, *headings, false);
    table->last->kind = HEADING_ROW;
    while (*++headings)
        add_cell(table, (grid_cell){.text = *headings});
}

void add_note(scratch *memory, text_list *notes, const char *text) {
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->texts[i], text) == 0)
            return;
    const char **texts = (const char **)or_jump(
        memory, region_append(&memory->blocks, (const void *)notes->texts, notes->count, sizeof text));
    texts[notes->count] = text;
    *notes = (text_list){texts, notes->count + 1};
}

int heading_span(const grid_row *row, int column) {
    if (is_all_label(row))
        return row->count - column;
    const char *text = row->kind == HEADING_ROW && column > 0 ? row->cells[column].text : NULL;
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
