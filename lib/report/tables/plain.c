/* A grid as text, for a terminal. */
#include "report/tables/grid.h"
#include "report/text.h"

enum { GAP = 2, LEAST_WING = 2, INDENT = 2 };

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
    return (layout->is_centred ? spare / 2 : spare) + (int)to_point;
}

static int width_over(const text_layout *layout, int first, int columns) {
    int width = -GAP;
    for (int i = first; i < first + columns; i++)
        width += GAP + layout->widths[i];
    return width;
}

/* A heading over several columns widens them only if they lack the room together. */
static void set_widths(text_layout *layout, const grid *table) {
    for (int spans = 0; spans <= 1; spans++) {
        for (const grid_row *row = table->first; row; row = row->next) {
            for (int i = 0, columns = 1; i < row->count; i += columns) {
                columns = heading_span(row, i);
                if ((columns > 1) != spans || is_all_label(row))
                    continue;
                const int wanted = room_for(layout, &row->cells[i], i) + spans * 2 * LEAST_WING +
                                   (i == 0 && row->is_indented) * INDENT;
                for (int next = 0; width_over(layout, i, columns) < wanted; next = (next + 1) % columns)
                    layout->widths[i + next]++;
            }
        }
    }
}

static void put_dashes(FILE *out, int count) {
    for (int i = 0; i < count; i++)
        fputc('-', out);
}

static void put_between_wings(FILE *out, const grid_cell *cell, int width) {
    const int spare = width - own_width(cell) - 2;
    put_dashes(out, spare / 2);
    fputc(' ', out);
    put_escaped(out, cell->text, NULL);
    fputc(' ', out);
    put_dashes(out, spare - spare / 2);
}

static void write_row(FILE *out, const text_layout *layout, const grid_row *row) {
    int written = row->is_indented * INDENT;
    fprintf(out, "%*s", written, "");
    put_escaped(out, row->cells[0].text ? row->cells[0].text : "", NULL);
    written += own_width(row->cells);
    for (int i = 1, columns = 1; i < row->count; i += columns) {
        const grid_cell *cell = &row->cells[i];
        columns = heading_span(row, i);
        if (!cell->text || !*cell->text)
            continue;
        const int at = width_over(layout, 0, i) + GAP + (columns > 1 ? 0 : indent_of(layout, cell, i));
        fprintf(out, "%*s", at - written, "");
        written = at + (columns > 1 ? width_over(layout, i, columns) : own_width(cell));
        if (columns > 1)
            put_between_wings(out, cell, written - at);
        else
            put_escaped(out, cell->text, NULL);
        fprintf(out, "%.*s", cell->stars, "****");
    }
    fputc('\n', out);
}

static void write_rule(FILE *out, int length) {
    put_dashes(out, length);
    fputc('\n', out);
}

void write_text_grid(FILE *out, const grid *table) {
    text_layout layout = {.is_centred = table->is_centred};
    measure_columns(table, &WIDTHS, layout.reaches);
    set_widths(&layout, table);
    const int total = width_over(&layout, 0, table->first->count);
    for (const grid_row *row = table->first; row; row = row->next) {
        if (row->has_rule_above)
            write_rule(out, total);
        write_row(out, &layout, row);
    }
    if (table->notes.count > 0)
        write_rule(out, total);
    for (size_t i = 0; i < table->notes.count; i++) {
        put_escaped(out, table->notes.texts[i], NULL);
        fputc('\n', out);
    }
}

void write_if_filled(FILE *out, const grid *table) {
    if (table->first == table->last)
        return;
    write_text_grid(out, table);
    fputc('\n', out);
}
