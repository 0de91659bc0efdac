#include "grid.h"

#include "base/numbers.h"
#include "base/vcov.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

void add_row(grid *table, const char *label, bool has_rule_above) {
    grid_row *row = NEW_ARRAY(&table->memory, 1, grid_row);
    row->has_rule_above = has_rule_above;
    *(table->last ? &table->last->next : &table->first) = row;
    table->last = row;
    add_cell(table, label);
}

grid_cell *add_cell(grid *table, const char *text) {
    grid_cell *cell = &table->last->cells[table->last->count++];
    cell->text = text ? text : "";
    return cell;
}

void add_headings(grid *table, const char *const *headings) {
    add_row(table, NULL, false);
    for (; *headings; headings++)
        add_cell(table, *headings);
}

grid_cell *add_number(grid *table, const char *format, double value) {
    grid_cell *cell = add_cell(table, isnan(value) ? NULL : GRID_TEXT(table, format, value));
    cell->is_number = isfinite(value);
    return cell;
}

const char *describe_errors(region **memory, const fereg_result *result, bool with_counts) {
    if (is_over_time(result->vcov_type))
        return NEW_TEXT(memory, "%s (lag %d)",
                        result->vcov_type == FEREG_VCOV_NEWEY_WEST ? "Newey-West" : "Driscoll-Kraay",
                        result->lag);
    const char *text = result->cluster_count == 0 ? VCOV_NAMES[result->vcov_type]
                       : with_counts              ? "clustered by"
                                                  : "by";
    for (size_t i = 0; i < result->cluster_count; i++) {
        text = NEW_TEXT(memory, "%s%s %s", text, i > 0 ? "," : "", result->clusters[i].name);
        if (with_counts)
            text = NEW_TEXT(memory, "%s (%" PRId64 ")", text, result->clusters[i].count);
    }
    return text;
}

/* ---- As text. Stars and a closing parenthesis hang to the right of the digits. ---- */

enum { GAP = 2, HANG = 3 };

static int hanging_part(const grid_cell *cell) {
    return cell->stars + (cell->is_number && *cell->text == '(');
}

static int width_of(const grid *table, const grid_cell *cell, int column) {
    return display_width(span_of(cell->text)) + cell->stars +
           (table->has_stars && column > 0 ? HANG - hanging_part(cell) : 0);
}

static void write_text_row(FILE *out, const grid *table, const grid_row *row, const int *widths) {
    put_escaped(out, row->cells[0].text, NULL);
    int owed = widths[0] - width_of(table, &row->cells[0], 0);
    for (int i = 1; i < row->count; i++) {
        const grid_cell *cell = &row->cells[i];
        owed += GAP + widths[i] - width_of(table, cell, i);
        if (*cell->text) {
            fprintf(out, "%*s", owed, "");
            put_escaped(out, cell->text, NULL);
            fprintf(out, "%.*s", cell->stars, "***");
            owed = 0;
        }
        owed += table->has_stars ? HANG - hanging_part(cell) : 0;
    }
    fputc('\n', out);
}

static void write_rule(FILE *out, int length) {
    for (int i = 0; i < length; i++)
        fputc('-', out);
    fputc('\n', out);
}

void write_text_grid(FILE *out, const grid *table) {
    int widths[PAGE_MODELS + 1] = {0}, total = -GAP;
    for (const grid_row *row = table->first; row; row = row->next)
        for (int i = 0; i < row->count; i++)
            widths[i] = (int)larger(widths[i], width_of(table, &row->cells[i], i));
    for (int i = 0; i <= PAGE_MODELS; i++)
        total += widths[i] > 0 || i == 0 ? GAP + widths[i] : 0;
    for (const grid_row *row = table->first; row; row = row->next) {
        if (row->has_rule_above)
            write_rule(out, total);
        write_text_row(out, table, row, widths);
    }
    if (table->footnotes.count > 0)
        write_rule(out, total);
    for (int i = 0; i < table->footnotes.count; i++) {
        put_escaped(out, table->footnotes.names[i], NULL);
        fputc('\n', out);
    }
}
