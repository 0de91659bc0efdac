/* A grid as text, for a terminal. */
#include "../text.h"
#include "base/numbers.h"
#include "grid.h"

enum { GAP = 2 };

static const number_widths WIDTHS = {1, 1, 1, 1, 1, 1};

typedef struct {
    int widths[PAGE_MODELS + 1];
    reach reaches[PAGE_MODELS + 1];
    bool is_centred;
} text_layout;

static int own_width(const grid_cell *cell) {
    return cell->text ? display_width(span_of(cell->text)) + cell->stars : 0;
}

/* A number takes the room of all in its column. */
static int room_for(const text_layout *layout, const grid_cell *cell, int column) {
    const reach all = layout->reaches[column];
    return cell->kind == NUMBER_CELL ? (int)(all.left + all.right) : own_width(cell);
}

static int indent_of(const text_layout *layout, const grid_cell *cell, int column) {
    const int spare = layout->widths[column] - room_for(layout, cell, column);
    const double to_point =
        cell->kind == NUMBER_CELL ? layout->reaches[column].left - number_reach(cell, &WIDTHS).left : 0;
    return column == 0 ? 0 : (layout->is_centred ? spare / 2 : spare) + (int)to_point;
}

static void write_row(FILE *out, const text_layout *layout, const grid_row *row) {
    for (int i = 0, start = 0, written = 0; i < row->count; start += layout->widths[i++] + GAP) {
        const grid_cell *cell = &row->cells[i];
        if (!cell->text || !*cell->text)
            continue;
        const int at = start + indent_of(layout, cell, i);
        fprintf(out, "%*s", at - written, "");
        put_escaped(out, cell->text, NULL);
        fprintf(out, "%.*s", cell->stars, "****");
        written = at + own_width(cell);
    }
    fputc('\n', out);
}

static void write_rule(FILE *out, int length) {
    for (int i = 0; i < length; i++)
        fputc('-', out);
    fputc('\n', out);
}

void write_text_grid(FILE *out, const grid *table) {
    text_layout layout = {.is_centred = table->is_centred};
    measure_columns(table, &WIDTHS, layout.reaches);
    for (const grid_row *row = table->first; row; row = row->next)
        for (int i = 0; i < row->count; i++)
            layout.widths[i] = (int)larger(layout.widths[i], room_for(&layout, &row->cells[i], i));
    int total = -GAP;
    for (int i = 0; i < table->first->count; i++)
        total += GAP + layout.widths[i];
    for (const grid_row *row = table->first; row; row = row->next) {
        if (row->has_rule_above)
            write_rule(out, total);
        write_row(out, &layout, row);
    }
    if (table->note_count > 0)
        write_rule(out, total);
    for (size_t i = 0; i < table->note_count; i++) {
        put_escaped(out, table->notes[i], NULL);
        fputc('\n', out);
    }
}
