#include "report.h"

#include "base/context.h"
#include "base/error.h"
#include "base/numbers.h"
#include "messages.h"
#include "requests.h"
#include "scratch.h"

#include <inttypes.h>
#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { TERMS_WIDTH = 24, MODEL_WIDTH = 13 }; /* roughly, in a side-by-side table */

static const double GATHERING_SECONDS = 0.05;

fereg_status report_open(report *made, fereg_error *error) {
    static char gathered[1 << 16]; /* standard output outlives the report */
    TRY(output_open(&made->results, made->line->output, error));
    if (!isatty(fileno(made->results.stream)))
        setvbuf(made->results.stream, gathered, _IOFBF, sizeof gathered);
    return FEREG_OK;
}

/* ---- Standard error ---- */

static const char *subject_of(const report *made, const fereg_result *result, region **memory) {
    if (!made->has_several)
        return "";
    if (result->by_name)
        return NEW_TEXT(memory, "model %zu (%s = %.60s): ", made->count, result->by_name, result->by_level);
    return NEW_TEXT(memory, "model %zu: ", made->count);
}

static bool has_note(const fereg_result *result, const fereg_note *note) {
    for (size_t i = 0; i < result->note_count; i++)
        if (strcmp(result->notes[i].text, note->text) == 0)
            return true;
    return false;
}

static void print_notes(report *made, const fereg_result *result, const char *subject, region **memory) {
    const fereg_result *single = result->single;
    const char *in_single = single ? NEW_TEXT(memory, "%sin single precision: ", subject) : "";
    const bool is_verbose = made->line->talk == VERBOSE;
    for (size_t i = 0; i < result->note_count; i++) {
        const fereg_note *note = &result->notes[i];
        if (is_verbose || !result->by_name || note->severity != FEREG_NOTE ||
            !is_repeat(&made->repeats, note->text))
            print_note(subject, note);
    }
    if (single && single->error)
        print_note(in_single, &(fereg_note){FEREG_WARNING, single->error->message});
    for (size_t i = 0; single && i < single->note_count; i++)
        if (!has_note(result, &single->notes[i]))
            print_note(in_single, &single->notes[i]);
    if (!is_verbose)
        return;
    const fereg_seconds *took = &result->seconds;
    print_note(
        subject,
        &(fereg_note){
            FEREG_DETAIL,
            NEW_TEXT(memory,
                     "seconds: read %.3g, wait for the GPU %.3g, prepare %.3g, demean %.3g, estimate %.3g",
                     took->read, took->gpu_start, took->prepare, took->demean, took->estimate)});
}

/* ---- Saved rows ---- */

static bool write_bytes(const char *bytes, size_t size, void *stream) {
    return fwrite(bytes, 1, size, stream) == size;
}

static fereg_status save(const fereg_result *result, fereg_save_kind kind, const char *path,
                         fereg_error *error) {
    output file;
    fereg_status status = output_open(&file, path, error);
    if (status == FEREG_OK)
        status = fereg_save(result, kind, write_bytes, file.stream, error);
    if (status == FEREG_OK)
        return output_commit(&file, error);
    if (file.stream && ferror(file.stream))
        describe_error(error, FEREG_IO_FAILURE, "cannot write %s: %s", file.name, error->message);
    output_discard(&file);
    return status;
}

static void warn_of_components(const fereg_result *result, const char *subject) {
    region *memory = NULL;
    const char *text = NEW_TEXT(
        &memory,
        "%s and %s form %" PRId64 " connected components, and the saved effects can be compared only "
        "within one; --connected largest keeps the largest",
        result->fixed_effects[0].name, result->fixed_effects[1].name, result->components);
    print_note(subject, &(fereg_note){FEREG_WARNING, text});
    region_free(memory);
}

static void save_all(report *made, const fereg_result *result, const char *subject) {
    const request *asked = result->tag;
    if (result->components > 1 && (asked->saves[FEREG_SAVE_ROWS] || asked->saves[FEREG_SAVE_EFFECTS]))
        warn_of_components(result, subject);
    for (fereg_save_kind kind = 0; kind <= FEREG_SAVE_WITHIN; kind++) {
        fereg_error error;
        if (asked->saves[kind] && save(result, kind, asked->saves[kind], &error) != FEREG_OK) {
            print_error(subject, &error);
            made->has_failure = true;
        }
    }
}

/* ---- The results ---- */

static int page_capacity(const report *made) {
    struct winsize window;
    if (made->line->style.format != FORMAT_TABLE ||
        ioctl(fileno(made->results.stream), TIOCGWINSZ, &window) != 0 || window.ws_col == 0)
        return PAGE_MODELS;
    return (int)smaller(larger((window.ws_col - TERMS_WIDTH) / MODEL_WIDTH, 2), PAGE_MODELS);
}

static FILE *begin_table(report *made) {
    fputs(made->has_table ? "\n" : "", made->results.stream);
    made->has_table = true;
    return made->results.stream;
}

static void flush_page(report *made) {
    if (made->page.count > 0)
        write_page(begin_table(made), &made->page, &made->line->style);
}

/* Options that only a paper's table has ask for one, even of a single model. */
static bool is_shown_in_full(const report *made, const styled_result *model) {
    const output_style *style = model->style;
    const bool is_for_paper =
        style->title || style->rows.count > 0 || style->stars.is_given || style->stats.is_given;
    return style->format == FORMAT_TABLE && (model->result->single || !(made->has_several || is_for_paper));
}

static void write_result(report *made, styled_result model) {
    const fereg_result *result = model.result;
    if (model.style->format == FORMAT_JSON) {
        write_json(made->results.stream, result);
    } else if (model.style->format == FORMAT_CSV) {
        write_csv(made->results.stream, result, made->count);
    } else if (result->error && !made->has_several) {
        return;
    } else if (is_shown_in_full(made, &model)) {
        flush_page(made);
        write_one_model(begin_table(made), &model);
    } else {
        if (result->single && made->page.count + 2 > PAGE_MODELS)
            flush_page(made);
        for (; model.result; model.result = model.result->single)
            add_column(&made->page, model);
        if (made->page.count >= page_capacity(made))
            flush_page(made);
    }
}

/* Each result goes out at once, but for levels that come faster than they could be written one by one. Those
 * go before the buffer fills, which would cut a line. */
static bool send_results(report *made, const fereg_result *last) {
    FILE *stream = made->results.stream;
    const double now = seconds_now();
    if (last->by_name && now < made->flushed_at + GATHERING_SECONDS &&
        __fpending(stream) < __fbufsize(stream) / 2)
        return true;
    made->flushed_at = now;
    return output_flush(&made->results, &made->error) == FEREG_OK;
}

bool report_result(const fereg_result *result, void *state) {
    report *made = state;
    region *memory = NULL;
    const request *asked = result->tag;
    const styled_result model = {result, asked ? &asked->style : &made->line->style, ++made->count, &memory};
    const char *subject = subject_of(made, result, &memory);
    if (result->error) {
        print_error(subject, result->error);
        made->has_failure = true;
    } else {
        print_notes(made, result, subject, &memory);
        if (asked && result->role == FEREG_MAIN_MODEL)
            save_all(made, result, subject);
        record_patterns(&made->patterns, &model);
        if (model.style->plot && made->plotted.count < PAGE_MODELS)
            add_series(&made->plotted, model);
        made->fitted_count++;
    }
    clear_progress();
    write_result(made, model);
    region_free(memory);
    return send_results(made, result);
}

static void warn(const char *text) {
    print_note("", &(fereg_note){FEREG_WARNING, text});
}

/* A pattern is often meant for only some of the models, so it is judged once all have come. */
static void finish_tables(report *made) {
    flush_page(made);
    print_repeats(&made->repeats);
    for (const char *warning; (warning = take_unmatched(&made->patterns));)
        warn(warning);
}

bool report_flush(report *made) {
    finish_tables(made);
    return output_flush(&made->results, &made->error) == FEREG_OK;
}

bool report_failed_line(report *made, const char *text, const fereg_error *error) {
    made->has_several = false;
    return report_result(&(fereg_result){.formula = text, .error = error}, made) && report_flush(made);
}

static fereg_status draw_plot(report *made, fereg_error *error) {
    output file;
    TRY(output_open(&file, made->line->style.plot, error));
    if (made->fitted_count > PAGE_MODELS)
        warn("the plot has room for only the first 12 models");
    if (!write_plot(file.stream, &made->plotted, &made->line->style))
        warn("the plot is empty, as no coefficient is left to draw");
    return output_commit(&file, error);
}

fereg_status report_close(report *made, bool is_complete, fereg_error *error) {
    clear_progress();
    finish_tables(made);
    const bool keeps = is_complete && made->fitted_count > 0;
    fereg_status status = keeps ? output_commit(&made->results, error) : FEREG_OK;
    output_discard(&made->results);
    if (keeps && status == FEREG_OK && made->line->style.plot)
        status = draw_plot(made, error);
    region_free(made->plotted.memory);
    return status;
}
