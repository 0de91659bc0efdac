/* A grid as one <table>. Every style is on the cell itself, as word processors keep no other. */
#include "report/tables/grid.h"
#include "report/text.h"

#include <math.h>
#include <stdlib.h>

/* In ems of Times. */
static const number_widths WIDTHS = {
    .digit = 0.5, .point = 0.25, .sign = 0.564, .bracket = 0.333, .star = 0.5, .exponent = 0.9};

static const double POINTS_PER_EM = 11, PADDING = 5;

static void put_number(FILE *out, const char *text) {
    for (char *at = (char *)text; *at;) {
        const char mark = *at++;
        const long power = mark == 'e' ? strtol(at, &at, 10) : 0;
        if (mark == 'e')
            fprintf(out, "&#215;10<sup style=\"line-height:0\">%s%ld</sup>", power < 0 ? "&#8722;" : "",
                    labs(power));
        else
            put_character(out, mark == '-' ? MINUS_SIGN : (uint32_t)mark, escape_markup);
    }
}

static const char *rules_of(const grid_row *row, int span_count, bool is_top) {
    return is_top                ? ";border-top:1.5pt solid"
           : row->has_rule_above ? ";border-top:0.5pt solid"
           : span_count > 1 && row->kind == HEADING_ROW && row->next && row->next->kind == HEADING_ROW
               ? ";border-bottom:0.5pt solid"
               : "";
}

static void write_cell(FILE *out, const grid_row *row, int column, int span_count, reach all, bool is_top) {
    const grid_cell *cell = &row->cells[column];
    const double shift =
        POINTS_PER_EM * (column == 0 ? row->is_indented : shift_to_point(cell, &WIDTHS, all));
    const char *tag = row->kind == HEADING_ROW ? "th" : "td";
    fprintf(out, "<%s", tag);
    if (span_count > 1)
        fprintf(out, " colspan=\"%d\"", span_count);
    fprintf(out, " style=\"text-align:%s;vertical-align:top;padding:1pt %.1fpt 1pt %.1fpt%s%s%s%s\">",
            column == 0 ? "left" : "center", PADDING + fmax(-shift, 0), PADDING + fmax(shift, 0),
            row->kind == HEADING_ROW ? ";font-weight:normal"
            : row->kind == TITLE_ROW ? ";font-style:italic"
                                     : "",
            cell->kind == TEXT_CELL ? "" : ";white-space:nowrap", rules_of(row, span_count, is_top),
            !row->next ? ";border-bottom:1.5pt solid" : "");
    if (cell->kind != TEXT_CELL)
        put_number(out, cell->text);
    else if (cell->text)
        put_escaped(out, cell->text, escape_markup);
    fprintf(out, "%.*s</%s>", cell->stars, "****", tag);
}

void write_html_grid(FILE *out, const grid *table) {
    const int columns = table->first->count;
    reach reaches[PAGE_MODELS + 1];
    measure_columns(table, &WIDTHS, reaches);
    fprintf(out,
            "<table style=\"border-collapse:collapse;margin-bottom:1em;font-family:'Times New "
            "Roman',Times,serif;font-size:%gpt\">\n",
            POINTS_PER_EM);
    for (const grid_row *row = table->first; row; row = row->next) {
        fputs("<tr>", out);
        for (int i = 0; i < row->count; i += heading_span(row, i))
            write_cell(out, row, i, heading_span(row, i), reaches[i], row == table->first);
        fputs("</tr>\n", out);
    }
    /* With no width of their own, the notes wrap at that of the table. */
    for (size_t i = 0; i < table->notes.count; i++) {
        fprintf(out, "<tr><td colspan=\"%d\" style=\"font-size:9pt;max-width:0;padding:1pt %gpt\">", columns,
                PADDING);
        put_escaped(out, table->notes.texts[i], escape_markup);
        fputs("</td></tr>\n", out);
    }
    fputs("</table>\n", out);
}
