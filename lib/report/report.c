/* The public calls that turn results into JSON, CSV, tables and figures. */
#include "base/error.h"
#include "base/numbers.h"
#include "report/formats.h"
#include "report/shown.h"
#include "report/stored_style.h"

#include <errno.h>
#include <locale.h>
#include <stdio_ext.h>
#include <stdlib.h>

enum { TERMS_WIDTH = 24, MODEL_WIDTH = 13 }; /* roughly, in a side-by-side table */

/* A table whose models are its rows, or that has sections, cannot be written as they come. */
enum { MOST_HELD_MODELS = 2000 };

struct fereg_report {
    const output_style *style;
    fereg_destination to;
    FILE *out; /* passes its bytes to to.sink, and holds none between calls */
    int width;

    size_t count, fitted_count;
    bool has_table; /* whether one has been written, so that the next needs a blank line */
    bool lacks_control_mean;
    table_page page;
    plot plotted;
    pattern_record patterns;
    scratch memory; /* for the length of one call */

    locale_t c_locale;
    jmp_buf on_no_memory;
    fereg_error failure; /* after which it does no more */
};

static const output_style *style_of(const fereg_settings *settings, const output_style *otherwise) {
    return settings ? (const output_style *)settings : otherwise; /* it is their first member */
}

static ssize_t pass_to_sink(void *cookie, const char *bytes, size_t size) {
    fereg_report *report = cookie;
    if (report->failure.status == FEREG_OK && !report->to.sink(bytes, size, report->to.user))
        describe_error(&report->failure, FEREG_IO_FAILURE, "%s", strerror(errno));
    return (ssize_t)size;
}

fereg_status fereg_report_open(const fereg_settings *settings, const fereg_destination *destination,
                               fereg_report **report, fereg_error *error) {
    static const output_style DEFAULTS;
    fereg_report *made = *report = malloc(sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY(error);
    const scratch memory = {.on_failure = &made->on_no_memory};
    *made = (fereg_report){.style = style_of(settings, &DEFAULTS),
                           .to = *destination,
                           .out = fopencookie(made, "w", (cookie_io_functions_t){.write = pass_to_sink}),
                           .page.memory = memory,
                           .plotted.memory = memory,
                           .patterns.memory = memory,
                           .memory = memory,
                           .c_locale = newlocale(LC_ALL_MASK, "C", NULL)};
    if (!made->out || !made->c_locale) {
        fereg_report_close(made);
        *report = NULL;
        return FAIL_NO_MEMORY(error);
    }
    __fsetlocking(made->out, FSETLOCKING_BYCALLER);
    return FEREG_OK;
}

void fereg_report_set_width(fereg_report *report, int characters) {
    report->width = characters;
}

void fereg_report_close(fereg_report *report) {
    if (!report)
        return;
    if (report->out)
        fclose(report->out);
    if (report->c_locale)
        freelocale(report->c_locale);
    scratch_clear(&report->page.memory);
    scratch_clear(&report->plotted.memory);
    scratch_clear(&report->patterns.memory);
    free(report);
}

typedef void report_step(fereg_report *report, const void *argument);

static void attempt(fereg_report *report, report_step *step, const void *argument) {
    if (setjmp(report->on_no_memory) == 0)
        step(report, argument);
    else
        describe_error(&report->failure, FEREG_NO_MEMORY, "out of memory");
}

/* The caller's locale may write numbers with a decimal comma, so this thread leaves it meanwhile. */
static fereg_status run_step(fereg_report *report, report_step *step, const void *argument,
                             fereg_error *error) {
    const locale_t callers = uselocale(report->c_locale);
    if (report->failure.status == FEREG_OK)
        attempt(report, step, argument);
    fflush(report->out);
    scratch_clear(&report->memory);
    uselocale(callers);
    if (report->failure.status != FEREG_OK)
        *error = report->failure;
    return report->failure.status;
}

static void warn(fereg_report *report, const char *text) {
    fflush(report->out);
    if (report->to.on_note)
        report->to.on_note(&(fereg_note){FEREG_WARNING, text}, report->to.user);
}

/* ---- Tables ---- */

static int most_columns(const fereg_report *report) {
    if (report->style->table_columns > 0)
        return report->style->table_columns;
    if (report->style->format != FORMAT_TABLE || report->width <= 0)
        return PAGE_MODELS;
    return (int)smaller(larger((report->width - TERMS_WIDTH) / MODEL_WIDTH, 2), PAGE_MODELS);
}

static FILE *begin_table(fereg_report *report) {
    fputs(report->has_table ? "\n" : "", report->out);
    report->has_table = true;
    return report->out;
}

static void flush_page(fereg_report *report) {
    if (report->page.count > 0)
        write_page(begin_table(report), &report->page, report->style, most_columns(report));
}

/* Options that only a paper's table has ask for one, even of a single model. */
static bool is_shown_in_full(const fereg_report *report, const styled_result *model, fereg_layout layout) {
    const output_style *style = model->style;
    const bool is_for_paper = style->title || style->section || style->transpose || style->rows.count > 0 ||
                              style->hidden_rows.count > 0 || style->notes.count > 0 ||
                              style->stars.is_given || style->stats.is_given || model->result->summary;
    return report->style->format == FORMAT_TABLE &&
           (model->result->single || (layout == FEREG_ALONE && !is_for_paper));
}

static bool has_room(const fereg_report *report, int models) {
    const table_page *page = &report->page;
    if (page->has_sections || has_rows_of_models(page, report->style))
        return page->count + models <= MOST_HELD_MODELS;
    return page->columns + models <= most_columns(report);
}

/* Summary statistics and models have tables of their own. The two fits of --precision both share one, as do a
 * model and the first stages that may follow it. */
static void add_to_paper(fereg_report *report, const styled_result *model) {
    const fereg_result *result = model->result;
    const bool is_of_other_kind =
        !result->error && report->page.first && report->page.is_summary != !!result->summary;
    if (result->role == FEREG_MAIN_MODEL && (is_of_other_kind || !has_room(report, result->single ? 2 : 1)))
        flush_page(report);
    add_to_page(&report->page, *model);
    if (result->role == FEREG_MAIN_MODEL && result->first_stage_count == 0 && !has_room(report, 1))
        flush_page(report);
}

static void check_control_mean(fereg_report *report, const fereg_result *result) {
    const stat_list *stats = &report->style->stats;
    if (result->error || result->summary || result->role != FEREG_MAIN_MODEL || result->control_mean)
        return;
    for (int i = 0; i < stats->count; i++)
        report->lacks_control_mean |= stats->kinds[i] == STAT_CONTROL_MEAN;
}

static void add_to_tables(fereg_report *report, const styled_result *model, fereg_layout layout) {
    if (model->result->error && layout == FEREG_ALONE)
        return;
    check_control_mean(report, model->result);
    if (is_shown_in_full(report, model, layout)) {
        flush_page(report);
        write_one_model(begin_table(report), model);
    } else {
        add_to_paper(report, model);
    }
}

/* ---- The steps ---- */

typedef struct {
    styled_result model;
    fereg_layout layout;
} addition;

/* Each value has passed its option's test before, so only memory can fail here. */
static styled_result with_own_style(styled_result model) {
    output_style *style = NEW_ARRAY(model.memory, 1, output_style);
    *style = *model.style;
    const fereg_status status = add_own_style(model.result, style, &model.memory->blocks, &(fereg_error){0});
    model.style = or_jump(model.memory, status == FEREG_OK ? style : NULL);
    return model;
}

static void add_to_json(fereg_report *report, const styled_result *model) {
    fereg_result styled = *model->result;
    const bool is_stored = store_style(model->style, &styled, &model->memory->blocks);
    write_json(report->out, or_jump(model->memory, is_stored ? &styled : NULL));
}

static void add_result(fereg_report *report, const void *argument) {
    const addition *added = argument;
    const styled_result styled = with_own_style(added->model), *model = &styled;
    if (!model->result->error) {
        record_patterns(&report->patterns, model);
        if (report->fitted_count++ < PAGE_MODELS)
            add_series(&report->plotted, *model);
    }
    if (report->style->format == FORMAT_JSON)
        add_to_json(report, model);
    else if (report->style->format == FORMAT_CSV)
        write_csv(report->out, model);
    else
        add_to_tables(report, model, added->layout);
}

fereg_status fereg_report_add(fereg_report *report, const fereg_result *result,
                              const fereg_settings *settings, fereg_layout layout, fereg_error *error) {
    report->count++;
    const size_t number = result->shard ? result->model : report->count;
    const styled_result model = {result, style_of(settings, report->style), number,
                                 .memory = &report->memory};
    return run_step(report, add_result, &(addition){model, layout}, error);
}

/* A pattern is often meant for only some of the models, so it is judged once all have come. */
static void finish_tables(fereg_report *report, const void *unused) {
    (void)unused;
    flush_page(report);
    for (const char *warning; (warning = take_unmatched(&report->patterns));)
        warn(report, warning);
    if (report->lacks_control_mean)
        warn(report, "some results were stored without a control mean; fit them with --stats control_mean");
    report->lacks_control_mean = false;
}

fereg_status fereg_report_flush(fereg_report *report, fereg_error *error) {
    return run_step(report, finish_tables, NULL, error);
}

static void draw_figure(fereg_report *report, const void *unused) {
    (void)unused;
    if (report->fitted_count > PAGE_MODELS)
        warn(report,
             NEW_TEXT(&report->memory, "the plot has room for only the first %d models", PAGE_MODELS));
    const char *warning;
    if (write_plot(report->out, &report->plotted, report->style, &report->memory, &warning,
                   &report->failure) == FEREG_OK &&
        warning)
        warn(report, warning);
}

fereg_status fereg_report_draw(fereg_report *report, const fereg_destination *destination,
                               fereg_error *error) {
    if (report->fitted_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "there is no fitted model to draw");
    const fereg_destination usual = report->to;
    report->to = *destination;
    const fereg_status status = run_step(report, draw_figure, NULL, error);
    report->to = usual;
    return status;
}
