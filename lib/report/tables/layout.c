/* From a page's entries to a grid. Models are its columns, with their panels one above another, or else its
 * rows. Either way, what all models have in common is said only once. */
#include "report/tables/page.h"
#include "report/tables/parts.h"
#include "report/text.h"

#include <fnmatch.h>

enum { LONGEST_SETUP = 24 }; /* a longer text about a model goes into a note, as it would widen its column */

typedef struct {
    const table_page *page;
    const output_style *style;
    grid *table;
    scratch *memory;
} layout;

static bool is_setup(const page_entry *entry) {
    return entry->kind >= EFFECTS && entry->kind <= ERRORS;
}

static bool is_hidden(const layout *own, const char *label) {
    const text_list patterns = own->style->hidden_rows;
    for (size_t i = 0; label && i < patterns.count; i++) {
        const char *typed = without_marks(own->memory, label);
        if (strcmp(patterns.texts[i], typed) == 0 || fnmatch(patterns.texts[i], typed, 0) == 0)
            return true;
    }
    return false;
}

static bool is_shown(const layout *own, const page_entry *entry) {
    return entry->first.cells && !is_hidden(own, entry->label);
}

static grid_cell cell_of(const layout *own, const page_entry *entry, const entry_line *line, int model) {
    const grid_cell cell = cell_in(line, model);
    const bool is_usual = !cell.text && line == &entry->first && !own->page->models[model].failure;
    return is_usual ? (grid_cell){.text = entry->usual} : cell;
}

/* The text that all fitted models have there, or NULL. */
static const char *common_text(const layout *own, const page_entry *entry) {
    const char *common = NULL;
    for (int i = 0; i < own->page->count; i++) {
        const char *text = cell_of(own, entry, &entry->first, i).text;
        if (own->page->models[i].failure)
            continue;
        if (!text || (common && !same_text(common, text)))
            return NULL;
        common = text;
    }
    return common;
}

/* ---- Notes ---- */

/* The kind of ratios that the models show, or NULL. If they differ, an entry tells of each. */
static const char *common_ratio(const table_page *page) {
    const char *common = NULL;
    for (const page_model *model = page->models; model < page->models + page->count; model++) {
        if (model->failure || model->panel->role == FEREG_FIRST_STAGE)
            continue;
        if (!model->ratio || (common && !same_text(common, model->ratio)))
            return NULL;
        common = model->ratio;
    }
    return common;
}

/* The first note explains the cells. It takes over the entries that it makes needless. */
static void explain_cells(const layout *own) {
    const char *ratio = common_ratio(own->page), *kind = "";
    bool has_estimates = false;
    for (page_entry *entry = own->page->first; entry; entry = entry->next) {
        has_estimates |= entry->kind == TERMS || entry->kind == COMBINATIONS;
        const char *errors = entry->kind == ERRORS ? common_text(own, entry) : NULL;
        if (errors)
            kind = NEW_TEXT(own->memory, ", %s,", errors);
        if (errors || (ratio && entry->kind == SETUP && same_text(entry->label, RATIO_LABEL)))
            entry->first = (entry_line){0};
    }
    const char *note = NEW_TEXT(own->memory, "%s%sStandard errors%s in parentheses.", ratio ? ratio : "",
                                ratio ? "s. " : "", kind);
    const star_levels *stars = stars_of(own->style);
    for (int i = 0; i < stars->count; i++)
        note =
            NEW_TEXT(own->memory, "%s%s %.*s p<%g", note, i > 0 ? "," : "", i + 1, "****", stars->levels[i]);
    if (has_estimates)
        add_note(own->memory, &own->table->notes, note);
}

/* Texts that are alike get one note, with the letter of its place. */
static const char *move_to_note(grid *table, const char *text) {
    const char *mark = NULL, *note = NULL;
    for (size_t i = 0, letters = 0; !note; i++) {
        if (i < table->notes.count && *table->notes.texts[i] != '[')
            continue;
        mark = NEW_TEXT(table->memory, "[%c%.*s]", (int)('a' + letters % 26), (int)(letters / 26), "'''");
        const char *wanted = NEW_TEXT(table->memory, "%s %s", mark, text);
        note = i >= table->notes.count || same_text(table->notes.texts[i], wanted) ? wanted : NULL;
        letters++;
    }
    add_note(table->memory, &table->notes, note);
    return mark;
}

static grid_cell shortened(const layout *own, const page_entry *entry, grid_cell cell) {
    if ((entry->kind == SETUP || entry->kind == ERRORS) && cell.text &&
        display_width(span_of(cell.text)) > LONGEST_SETUP)
        cell.text = move_to_note(own->table, cell.text);
    return cell;
}

/* Where panels are stacked, a column holds several models, and so has a number of its own. Nor do summary
 * statistics take numbers from the models that follow them. */
static const char *number_of(const layout *own, const page_model *model) {
    const table_page *page = own->page;
    return NEW_TEXT(own->memory, "(%zu)",
                    page->numbers_columns ? page->columns_before + (size_t)model->column + 1 : model->number);
}

static void add_last_notes(const layout *own) {
    const table_page *page = own->page;
    for (const page_model *model = page->models; model < page->models + page->count; model++) {
        const char *title = model->panel->title;
        if (model->failure)
            add_note(own->memory, &own->table->notes,
                     NEW_TEXT(own->memory, "%s%s%s failed: %s", title ? title : "", title ? " " : "",
                              number_of(own, model), model->failure));
    }
    for (size_t i = 0; i < page->notes.count; i++)
        add_note(own->memory, &own->table->notes, page->notes.texts[i]);
}

/* Least squares goes without saying, unless there is another estimator beside it. */
static bool has_heading(const table_page *page, heading_kind kind) {
    for (const page_model *model = page->models; model < page->models + page->count; model++)
        if (model->headings[kind] && (kind != ESTIMATOR_HEADING || !same_text(model->headings[kind], "OLS")))
            return true;
    return false;
}

/* ---- A column for each model. A panel that is NULL stands for all of them. ---- */

static bool is_in(const page_model *model, const page_panel *panel) {
    return !panel || model->panel == panel;
}

/* Whether the models of each column agree in a text, and so need not repeat it in every panel. */
typedef struct {
    const char **texts;
    bool *is_set, holds;
} agreement;

static agreement begin_agreement(const layout *own) {
    const int columns = own->page->columns;
    return (agreement){NEW_ARRAY(own->memory, columns, const char *), NEW_ARRAY(own->memory, columns, bool),
                       true};
}

static void compare_text(agreement *so_far, int column, const char *text) {
    so_far->holds &= !so_far->is_set[column] || same_text(so_far->texts[column], text);
    so_far->is_set[column] = true;
    so_far->texts[column] = text;
}

static bool is_shared_heading(const layout *own, heading_kind kind) {
    agreement found = begin_agreement(own);
    for (const page_model *model = own->page->models; model < own->page->models + own->page->count; model++)
        if (model->panel->role == FEREG_MAIN_MODEL)
            compare_text(&found, model->column, model->headings[kind]);
    return found.holds;
}

static bool is_shared_entry(const layout *own, const page_entry *entry) {
    bool is_shared = entry->kind >= EFFECTS;
    for (const entry_line *line = &entry->first; is_shared && line; line = line->next) {
        agreement found = begin_agreement(own);
        for (int i = 0; i < own->page->count; i++)
            if (!own->page->models[i].failure || entry->kind == OWN_ROWS)
                compare_text(&found, own->page->models[i].column, cell_of(own, entry, line, i).text);
        is_shared = found.holds;
    }
    return is_shared;
}

static void add_numbers(const layout *own) {
    grid_row *row = new_row(own->table, "", HEADING_ROW);
    for (const page_model *model = own->page->models; model < own->page->models + own->page->count; model++)
        row->cells[model->column + 1].text = number_of(own, model);
    append_row(own->table, row);
}

static void add_model_headings(const layout *own, const page_panel *panel) {
    for (heading_kind kind = 0; kind < HEADINGS; kind++) {
        if (!has_heading(own->page, kind) || is_shared_heading(own, kind) != !panel)
            continue;
        grid_row *row = new_row(own->table, "", HEADING_ROW);
        for (const page_model *model = own->page->models; model < own->page->models + own->page->count;
             model++)
            if (is_in(model, panel) && model->headings[kind])
                row->cells[model->column + 1].text = model->headings[kind];
        append_if_filled(own->table, row);
    }
}

static grid_row *row_of_line(const layout *own, const page_panel *panel, const page_entry *entry,
                             const entry_line *line) {
    grid_row *row = line == &entry->first ? new_row(own->table, entry->label, BODY_ROW)
                                          : new_row(own->table, line->label, FURTHER_ROW);
    for (int i = 0; i < own->page->count; i++)
        if (is_in(&own->page->models[i], panel) && cell_of(own, entry, line, i).text)
            row->cells[own->page->models[i].column + 1] = shortened(own, entry, cell_of(own, entry, line, i));
    return row;
}

/* A rule parts the kinds of entry, but not within a panel, nor those of the setup. */
static bool needs_rule(const page_entry *previous, const page_entry *entry) {
    return !previous || (previous->kind != entry->kind && !(is_setup(previous) && is_setup(entry)));
}

static void add_entries(const layout *own, const page_panel *panel) {
    const page_entry *previous = NULL;
    for (const page_entry *entry = own->page->first; entry; entry = entry->next) {
        if (!is_shown(own, entry) || (own->page->has_panels && is_shared_entry(own, entry) != !panel))
            continue;
        grid_row *first = row_of_line(own, panel, entry, &entry->first);
        if (!is_filled(first))
            continue;
        own->table->is_rule_due |= !panel && needs_rule(previous, entry);
        if (entry->is_event_time && !(previous && previous->is_event_time))
            append_row(own->table, new_row(own->table, own->page->event_heading, GROUP_ROW));
        first->is_indented = entry->is_event_time;
        append_row(own->table, first);
        for (const entry_line *line = entry->first.next; line; line = line->next)
            if (!is_hidden(own, line->label))
                append_if_filled(own->table, row_of_line(own, panel, entry, line));
        previous = entry;
    }
}

static void begin_panel(const layout *own, const char *title) {
    own->table->is_rule_due = true;
    if (title)
        append_row(own->table, new_row(own->table, title, TITLE_ROW));
}

static void lay_out_columns(const layout *own) {
    own->table->columns = own->page->columns + 1;
    add_numbers(own);
    add_model_headings(own, NULL);
    for (const page_panel *panel = own->page->panels; panel && own->page->has_panels; panel = panel->next) {
        begin_panel(own, panel->title);
        add_model_headings(own, panel);
        add_entries(own, panel);
    }
    add_entries(own, NULL);
}

/* ---- A row for each model ---- */

typedef struct {
    const page_entry **entries; /* one for each column but that of the labels */
    bool names_rows[HEADINGS];  /* or else the heading is the same for all, or is the title of a panel */
    bool groups_by_level;
} transposition;

/* The heading that all fitted models have, or NULL. */
static const char *common_heading(const table_page *page, heading_kind kind) {
    const page_model *first = NULL;
    for (const page_model *model = page->models; model < page->models + page->count; model++) {
        if (model->failure || model->panel->role != FEREG_MAIN_MODEL)
            continue;
        if (first && !same_text(first->headings[kind], model->headings[kind]))
            return NULL;
        first = model;
    }
    return first ? first->headings[kind] : NULL;
}

/* A part of the setup that all models share would fill a column with one word, so it goes into a note. */
static const page_entry **choose_columns(const layout *own) {
    size_t most = 1;
    for (const page_entry *entry = own->page->first; entry; entry = entry->next)
        most++;
    const page_entry **entries = NEW_ARRAY(own->memory, most, const page_entry *);
    const char *effects = NULL, *others = NULL;
    own->table->columns = 1;
    for (const page_entry *entry = own->page->first; entry; entry = entry->next) {
        if (!is_shown(own, entry))
            continue;
        const char *text = is_setup(entry) ? common_text(own, entry) : NULL;
        if (!text)
            entries[own->table->columns++] = entry;
        else if (entry->kind == EFFECTS)
            effects = joined(own->memory, effects, ", ", entry->label);
        else
            others = joined(own->memory, others, " ", NEW_TEXT(own->memory, "%s: %s.", entry->label, text));
    }
    effects = effects ? NEW_TEXT(own->memory, "With %s.", effects) : NULL;
    if (effects || others)
        add_note(own->memory, &own->table->notes, joined(own->memory, effects, " ", others));
    return entries;
}

/* The corner has the headings that name no row. Event times get a heading above their own. */
static void add_entry_headings(const layout *own, const transposition *plan) {
    const char *corner = NULL;
    for (heading_kind kind = 0; kind < HEADINGS; kind++)
        if (!plan->names_rows[kind] && has_heading(own->page, kind))
            corner = joined(own->memory, corner, ", ", common_heading(own->page, kind));
    grid_row *above = new_row(own->table, "", HEADING_ROW), *row = new_row(own->table, corner, HEADING_ROW);
    for (int i = 1; i < row->count; i++) {
        above->cells[i].text = plan->entries[i]->is_event_time ? own->page->event_heading : NULL;
        row->cells[i].text = plan->entries[i]->label;
    }
    append_if_filled(own->table, above);
    append_row(own->table, row);
}

/* A first stage is named as its model is, which is the last one before it in its column. */
static const page_model *main_model_of(const table_page *page, const page_model *model) {
    for (const page_model *earlier = model + 1; earlier-- > page->models;)
        if (earlier->panel->role == FEREG_MAIN_MODEL && earlier->column == model->column)
            return earlier;
    return model;
}

static const char *name_of_row(const layout *own, const transposition *plan, const page_model *model,
                               bool title_suffices) {
    const char *const *headings = main_model_of(own->page, model)->headings, *name = NULL;
    for (heading_kind kind = 0; kind < HEADINGS && !(title_suffices && headings[TITLE_HEADING] && name);
         kind++)
        name = joined(own->memory, name, ", ", plan->names_rows[kind] ? headings[kind] : NULL);
    return name;
}

static bool are_distinct(const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            if (!names[i] || (j < i && same_text(names[i], names[j])))
                return false;
    return true;
}

/* The shortest names that tell a panel's rows apart: titles, then all headings, then numbers as well. */
static const char **name_rows(const layout *own, const transposition *plan, const int *members, int count) {
    const char **names = NEW_ARRAY(own->memory, count, const char *);
    for (int attempt = 0; attempt < 2 && !are_distinct(names, count); attempt++)
        for (int i = 0; i < count; i++)
            names[i] = name_of_row(own, plan, &own->page->models[members[i]], attempt == 0);
    const bool needs_numbers = !are_distinct(names, count);
    for (int i = 0; i < count; i++)
        if (needs_numbers || own->page->models[members[i]].failure)
            names[i] = joined(own->memory, number_of(own, &own->page->models[members[i]]), " ", names[i]);
    return names;
}

/* The row from `first` on that holds the further lines with this label. */
static grid_row *further_row(const layout *own, const grid_row *first, const char *label) {
    for (grid_row *row = first->next; row; row = row->next)
        if (same_text(row->cells[0].text, label))
            return row;
    append_row(own->table, new_row(own->table, label, FURTHER_ROW));
    own->table->last->is_indented = label != NULL;
    return own->table->last;
}

static void add_model_rows(const layout *own, const transposition *plan, int model, const char *name) {
    grid_row *first = new_row(own->table, name, BODY_ROW);
    append_row(own->table, first);
    for (int i = 1; i < first->count; i++) {
        const page_entry *entry = plan->entries[i];
        first->cells[i] = shortened(own, entry, cell_of(own, entry, &entry->first, model));
        if (entry->kind == STATISTICS && first->cells[i].kind == LONE_NUMBER_CELL)
            first->cells[i].kind = NUMBER_CELL;
        for (const entry_line *line = entry->first.next; line; line = line->next)
            if (cell_in(line, model).text && !is_hidden(own, line->label))
                further_row(own, first, line->label)->cells[i] = cell_in(line, model);
    }
}

static const char *level_of(const transposition *plan, const page_model *model) {
    return plan->groups_by_level ? model->headings[LEVEL_HEADING] : NULL;
}

/* Adds the models that share the panel and the level of the first, and marks them as placed. */
static void add_group(const layout *own, const transposition *plan, int first, bool *is_placed,
                      int *members) {
    const page_model *models = own->page->models;
    const char *level = level_of(plan, &models[first]);
    int count = 0;
    for (int i = first; i < own->page->count; i++)
        if (models[i].panel == models[first].panel && same_text(level_of(plan, &models[i]), level))
            is_placed[members[count++] = i] = true;
    begin_panel(own, joined(own->memory, models[first].panel->title, ", ", level));
    const char **names = name_rows(own, plan, members, count);
    for (int i = 0; i < count; i++)
        add_model_rows(own, plan, members[i], names[i]);
}

/* Summary statistics of several columns have a panel for each level of --by. */
static void lay_out_rows(const layout *own) {
    const table_page *page = own->page;
    transposition plan = {.entries = choose_columns(own)};
    bool has_names = false;
    for (heading_kind kind = 0; kind < HEADINGS; kind++)
        has_names |= plan.names_rows[kind] = has_heading(page, kind) && !common_heading(page, kind);
    plan.groups_by_level = page->is_summary && plan.names_rows[OUTCOME_HEADING];
    plan.names_rows[LEVEL_HEADING] &= !plan.groups_by_level;
    plan.names_rows[OUTCOME_HEADING] |= !has_names;
    add_entry_headings(own, &plan);
    bool *is_placed = NEW_ARRAY(own->memory, page->count, bool);
    int *members = NEW_ARRAY(own->memory, page->count, int);
    for (const page_panel *panel = page->panels; panel; panel = panel->next)
        for (int i = 0; i < page->count; i++)
            if (page->models[i].panel == panel && !is_placed[i])
                add_group(own, &plan, i, is_placed, members);
}

/* ---- The whole ---- */

bool has_rows_of_models(const table_page *page, const output_style *style) {
    return style->transpose != page->is_summary;
}

void write_page(FILE *out, table_page *page, const output_style *style, int most_columns) {
    grid table = {.memory = &page->memory, .is_centred = true, .has_latex = style->latex_labels};
    const layout own = {page, style, &table, &page->memory};
    const bool is_transposed = has_rows_of_models(page, style);
    page->has_panels = page->panels->next || page->panels->title;
    page->numbers_columns |= page->has_panels;
    explain_cells(&own);
    (is_transposed ? lay_out_rows : lay_out_columns)(&own);
    add_last_notes(&own);
    write_in_parts(out, &table, style, most_columns);
    scratch_clear(&page->memory);
    *page =
        (table_page){.memory = page->memory,
                     .columns_before = page->columns_before + (page->is_summary ? 0 : (size_t)page->columns),
                     .numbers_columns = page->numbers_columns || page->is_summary};
}
