#include "report/tables/parts.h"

#include "base/numbers.h"

/* The rows that a page of LaTeX's article holds in its smallest type, and in type that is easy to read. */
enum { MOST_LATEX_ROWS = 78, USUAL_LATEX_ROWS = 44 };

static grid empty_like(const grid *table, int columns) {
    return (grid){table->memory, columns, .is_centred = table->is_centred, .has_latex = table->has_latex};
}

/* The row's label, and as many of its cells from `first` on as the part has room for. */
static grid_row *copy_row(grid *part, const grid_row *row, int first) {
    grid_row *copy = new_row(part, row->cells[0].text, row->kind);
    memcpy(copy->cells + 1, row->cells + first, (size_t)(part->columns - 1) * sizeof *row->cells);
    copy->is_indented = row->is_indented;
    return copy;
}

/* One of `count` nearly equal shares of the columns, without the rows that have nothing in them. */
static grid share_of_columns(const grid *table, int index, int count) {
    const int first = 1 + (int)divide_up((int64_t)(table->columns - 1) * index, count),
              end = 1 + (int)divide_up((int64_t)(table->columns - 1) * (index + 1), count);
    grid part = empty_like(table, 1 + end - first);
    for (const grid_row *row = table->first; row; row = row->next) {
        grid_row *copy = copy_row(&part, row, first);
        part.is_rule_due |= row->has_rule_above;
        if (is_filled(copy) || !is_filled(row))
            append_row(&part, copy);
    }
    return part;
}

static bool do_shares_fit_latex(const grid *table, int count) {
    for (int i = 0; i < count; i++) {
        const grid part = share_of_columns(table, i, count);
        if (!fits_latex_line(&part))
            return false;
    }
    return true;
}

static int count_shares(const grid *table, const output_style *style, int most_columns) {
    int count = (int)larger(divide_up(table->columns - 1, most_columns), 1);
    while (style->format == FORMAT_LATEX && style->table_columns == 0 && !do_shares_fit_latex(table, count))
        count += 1 + count / 16;
    return count;
}

static int count_rows(const grid *table) {
    int count = 0;
    for (const grid_row *row = table->first; row; row = row->next)
        count++;
    return count;
}

/* An estimate stays with the lines below it, and a title or a heading with what follows. */
static bool may_end_page(const grid_row *row) {
    return (row->kind == BODY_ROW || row->kind == FURTHER_ROW) && row->next && row->next->kind != FURTHER_ROW;
}

static void write_latex_pages(FILE *out, const grid *table) {
    const int rows = count_rows(table);
    const int64_t per_page =
        rows > MOST_LATEX_ROWS ? divide_up(rows, divide_up(rows, USUAL_LATEX_ROWS)) : rows;
    const grid_row *body = table->first, *title = NULL;
    while (body && body->kind == HEADING_ROW && !body->has_rule_above)
        body = body->next;
    for (const grid_row *row = body;;) {
        grid page = empty_like(table, table->columns);
        for (const grid_row *heading = table->first; heading != body; heading = heading->next)
            append_row(&page, copy_row(&page, heading, 1));
        page.is_rule_due = true;
        if (title && !row->has_rule_above)
            append_row(&page, copy_row(&page, title, 1));
        bool is_full = false;
        for (int count = 1; row && !is_full; row = row->next, count++) {
            page.is_rule_due |= row->has_rule_above;
            append_row(&page, copy_row(&page, row, 1));
            title = row->kind == TITLE_ROW ? row : row->has_rule_above ? NULL : title;
            is_full = count >= per_page && may_end_page(row);
        }
        page.notes = row ? (text_list){0} : table->notes;
        write_latex_grid(out, &page);
        if (!row)
            return;
        fputs("\\par\\bigskip\n", out);
    }
}

void write_in_parts(FILE *out, const grid *table, const output_style *style, int most_columns) {
    const output_format format = style->format;
    const int count = count_shares(table, style, most_columns);
    for (int i = 0; i < count; i++) {
        grid part = share_of_columns(table, i, count);
        part.notes = i + 1 < count ? (text_list){0} : table->notes;
        fputs(i == 0 ? "" : format == FORMAT_LATEX ? "\\par\\bigskip\n" : "\n", out);
        (format == FORMAT_LATEX      ? write_latex_pages
         : format == FORMAT_MARKDOWN ? write_markdown_grid
         : format == FORMAT_HTML     ? write_html_grid
                                     : write_text_grid)(out, &part);
    }
}
