#include "report/tables/page.h"

#include "report/text.h"

#include <assert.h>

enum { LONGEST_SETUP = 24 }; /* a longer text about a model goes into a note, as it would widen its column */

static bool same_text(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

static bool is_match(const table_page *page, const page_entry *entry, const page_entry *wanted) {
    const bool is_taken = entry->rows[0] && entry->rows[0]->cells[page->count].text;
    return entry->section == wanted->section && same_text(entry->label, wanted->label) &&
           (entry->section != HEADINGS || entry->rank == wanted->rank) &&
           (entry->section == OWN_ROWS || !is_taken);
}

/* A dummy that only this model has goes after the one before it, or else before the rest of its family. */
static page_entry **place_for(table_page *page, const page_entry *wanted, page_entry *previous) {
    if (previous && previous->rank == wanted->rank && same_text(previous->family, wanted->family))
        return &previous->next;
    page_entry **link = &page->first;
    for (; *link && (*link)->section <= wanted->section; link = &(*link)->next) {
        const page_entry *entry = *link;
        if (entry->section == wanted->section &&
            (entry->rank > wanted->rank ||
             (entry->rank == wanted->rank && same_text(entry->family, wanted->family))))
            break;
    }
    return link;
}

page_entry *find_entry(table_page *page, page_entry wanted, page_entry *previous) {
    for (page_entry *entry = page->first; entry; entry = entry->next)
        if (is_match(page, entry, &wanted))
            return entry;
    page_entry **link = place_for(page, &wanted, previous), *made = NEW_ARRAY(&page->memory, 1, page_entry);
    *made = wanted;
    made->next = *link;
    return *link = made;
}

void set_cell(table_page *page, page_entry *entry, int row, const char *label, grid_cell cell) {
    assert(row < ENTRY_ROWS && page->count > 0);
    if (!cell.text)
        return;
    if (!entry->rows[row])
        entry->rows[row] = NEW_ARRAY(&page->memory, 1, grid_row);
    entry->rows[row]->cells[0].text = row == 0 ? entry->label : label;
    entry->rows[row]->cells[page->count] = cell;
}

const star_levels *stars_of(const output_style *style) {
    static const star_levels USUAL = {.count = 3, .levels = {0.1, 0.05, 0.01}};
    return style->stars.is_given ? &style->stars : &USUAL;
}

/* ---- From entries to a grid ---- */

/* The text that all models with a cell there share, or NULL. */
static const char *common_text(const table_page *page, const grid_row *row) {
    const char *common = NULL;
    for (int i = 1; i <= page->count; i++) {
        const char *text = row->cells[i].text;
        if (common && text && !same_text(common, text))
            return NULL;
        common = text ? text : common;
    }
    return common;
}

/* The first note explains the cells. It takes over the kind of errors, if all models share it. */
static void explain_cells(grid *table, table_page *page, const star_levels *stars) {
    bool has_estimates = false;
    const char *kind = "";
    for (page_entry *entry = page->first; entry; entry = entry->next) {
        has_estimates |= entry->section == TERMS || entry->section == COMBINATIONS;
        if (entry->section == ERRORS && entry->rows[0] && common_text(page, entry->rows[0])) {
            kind = NEW_TEXT(table->memory, ", %s,", common_text(page, entry->rows[0]));
            entry->rows[0] = NULL;
        }
    }
    const char *note = NEW_TEXT(table->memory, "Standard errors%s in parentheses.", kind);
    for (int i = 0; i < stars->count; i++)
        note = NEW_TEXT(table->memory, "%s%s %.*s p<%g", note, i > 0 ? "," : "", i + 1, "****",
                        stars->levels[i]);
    if (has_estimates)
        add_note(table, note);
}

/* Texts that are alike get one note, with the letter of its place. */
static void move_to_note(grid *table, grid_cell *cell) {
    const char *mark = NULL, *note = NULL;
    for (size_t i = 0, letters = 0; !note; i++) {
        if (i < table->note_count && *table->notes[i] != '[')
            continue;
        mark = NEW_TEXT(table->memory, "[%c%.*s]", (int)('a' + letters % 26), (int)(letters / 26), "'''");
        const char *wanted = NEW_TEXT(table->memory, "%s %s", mark, cell->text);
        note = i >= table->note_count || same_text(table->notes[i], wanted) ? wanted : NULL;
        letters++;
    }
    add_note(table, note);
    cell->text = mark;
}

static void finish_cells(grid *table, const table_page *page, const page_entry *entry, grid_row *row) {
    row->count = page->count + 1;
    row->is_heading = entry->section == HEADINGS;
    for (int i = 1; i <= page->count; i++) {
        grid_cell *cell = &row->cells[i];
        if (!cell->text)
            cell->text = page->is_fitted[i - 1] ? entry->usual : NULL;
        else if (entry->section == FAILURES)
            add_note(table, cell->text);
        else if ((entry->section == SETUP || entry->section == ERRORS) &&
                 display_width(span_of(cell->text)) > LONGEST_SETUP)
            move_to_note(table, cell);
    }
}

/* Sections that tell how the models were set up have no rules between them. */
static page_section block_of(page_section section) {
    return section > EFFECTS && section <= ERRORS ? EFFECTS : section;
}

void write_page(FILE *out, table_page *page, const output_style *style) {
    grid table = {.memory = &page->memory, .is_centred = true};
    explain_cells(&table, page, stars_of(style));
    page_section block = HEADINGS;
    for (const page_entry *entry = page->first; entry; entry = entry->next) {
        for (int i = 0; i < ENTRY_ROWS; i++) {
            grid_row *row = entry->rows[i];
            if (row)
                finish_cells(&table, page, entry, row);
            if (!row || entry->section == FAILURES)
                continue;
            row->has_rule_above = block_of(entry->section) != block;
            block = block_of(entry->section);
            append_row(&table, row);
        }
    }
    (style->format == FORMAT_LATEX      ? write_latex_grid
     : style->format == FORMAT_MARKDOWN ? write_markdown_grid
     : style->format == FORMAT_HTML     ? write_html_grid
                                        : write_text_grid)(out, &table);
    scratch_clear(&page->memory);
    *page = (table_page){.memory = page->memory};
}
