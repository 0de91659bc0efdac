#include "report/tables/page.h"

#include "base/numbers.h"

/* An array with room for the element at `index`. Those that it gains are zero. */
static void *with_room(scratch *memory, void *elements, int *capacity, int index, size_t size) {
    if (index < *capacity)
        return elements;
    const int wanted = (int)larger(PAGE_MODELS, 2 * (int64_t)index);
    char *grown = NEW_ARRAY(memory, (size_t)wanted * size, char);
    if (elements)
        memcpy(grown, elements, (size_t)*capacity * size);
    *capacity = wanted;
    return grown;
}

/* ---- Models and their panels ---- */

static const char *panel_title(const styled_result *model, const page_panel *panel) {
    if (panel->role == FEREG_MAIN_MODEL)
        return panel->section;
    const char *title = estimator_label(model->result);
    if (panel->endogenous)
        title = NEW_TEXT(model->memory, "%s: %s", title, outcome_label(model));
    if (panel->role == FEREG_FIRST_STAGE && model->style->exponentiate)
        title = NEW_TEXT(model->memory, "%s (not exponentiated)", title);
    return joined(model->memory, panel->section, ". ", title);
}

/* Sections stand as they came, each followed by its first stages and then its reduced forms. */
static page_panel *find_panel(table_page *page, const styled_result *model) {
    const fereg_result *result = model->result;
    const page_panel wanted = {
        .section = own_words(model, model->style->section),
        .endogenous = result->role == FEREG_FIRST_STAGE ? copy_text(model->memory, result->outcome) : NULL,
        .role = result->role};
    page_panel **link = &page->panels, **place = NULL;
    for (; *link; link = &(*link)->next) {
        if (!same_text((*link)->section, wanted.section) || (*link)->role > wanted.role)
            continue;
        if ((*link)->role == wanted.role && same_text((*link)->endogenous, wanted.endogenous))
            return *link;
        place = &(*link)->next;
    }
    place = place ? place : link;
    page_panel *made = NEW_ARRAY(&page->memory, 1, page_panel);
    *made = wanted;
    made->title = panel_title(model, made);
    made->next = *place;
    return *place = made;
}

page_model *begin_model(table_page *page, const styled_result *model, bool is_second_precision) {
    page_panel *panel = find_panel(page, model);
    const bool is_main = panel->role == FEREG_MAIN_MODEL;
    if (is_main && !is_second_precision)
        page->latest_column = panel->columns;
    const int column = (int)larger(page->latest_column + is_second_precision, panel->columns);
    panel->columns = column + 1;
    page->columns = (int)larger(page->columns, panel->columns);
    page->has_sections |= panel->section != NULL;
    page->models = with_room(&page->memory, page->models, &page->capacity, page->count, sizeof(page_model));
    page->models[page->count] = (page_model){model->number, panel, .column = column};
    return &page->models[page->count++];
}

/* ---- Entries ---- */

grid_cell cell_in(const entry_line *line, int model) {
    return model < line->capacity ? line->cells[model] : (grid_cell){0};
}

static bool is_match(const table_page *page, const page_entry *entry, const page_entry *wanted) {
    return entry->kind == wanted->kind && same_text(entry->label, wanted->label) &&
           entry->is_event_time == wanted->is_event_time &&
           (entry->kind == OWN_ROWS || !cell_in(&entry->first, page->count - 1).text);
}

static bool are_of_one_family(const page_entry *a, const page_entry *b) {
    return a->rank == b->rank && a->family && same_text(a->family, b->family);
}

/* A dummy that only this model has goes after the one before it, or else before the rest of its family. */
static page_entry **place_for(table_page *page, const page_entry *wanted, page_entry *previous) {
    if (previous && are_of_one_family(previous, wanted))
        return &previous->next;
    page_entry **link = &page->first;
    for (; *link && (*link)->kind <= wanted->kind; link = &(*link)->next) {
        const page_entry *entry = *link;
        if (entry->kind == wanted->kind && (entry->rank > wanted->rank || are_of_one_family(entry, wanted)))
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

static void set_in_line(table_page *page, entry_line *line, grid_cell cell) {
    if (!cell.text)
        return;
    line->cells = with_room(&page->memory, line->cells, &line->capacity, page->count - 1, sizeof cell);
    line->cells[page->count - 1] = cell;
}

void set_cell(table_page *page, page_entry *entry, grid_cell cell) {
    set_in_line(page, &entry->first, cell);
}

void set_below(table_page *page, page_entry *entry, const char *label, grid_cell cell) {
    entry_line **link = &entry->first.next;
    while (*link && !same_text((*link)->label, label))
        link = &(*link)->next;
    if (!*link)
        *link = NEW_ARRAY(&page->memory, 1, entry_line);
    (*link)->label = label;
    set_in_line(page, *link, cell);
}

const star_levels *stars_of(const output_style *style) {
    static const star_levels USUAL = {.count = 3, .levels = {0.1, 0.05, 0.01}};
    return style->stars.is_given ? &style->stars : &USUAL;
}
