#include "report.h"

#include "base/error.h"
#include "base/numbers.h"
#include "messages.h"
#include "requests.h"
#include "scratch.h"

#include <sys/ioctl.h>

enum { TERMS_WIDTH = 24, MODEL_WIDTH = 17 }; /* roughly, in a side-by-side table */

fereg_status report_open(report *made, fereg_error *error) {
    return output_open(&made->results, made->line->output, error);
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

static void print_notes(const fereg_result *result, const char *subject, region **memory) {
    const fereg_result *single = result->single;
    const char *in_single = NEW_TEXT(memory, "%sin single precision: ", subject);
    for (size_t i = 0; i < result->note_count; i++)
        print_note(subject, &result->notes[i]);
    if (single && single->error)
        print_note(in_single, &(fereg_note){FEREG_WARNING, single->error->message});
    for (size_t i = 0; single && i < single->note_count; i++)
        if (!has_note(result, &single->notes[i]))
            print_note(in_single, &single->notes[i]);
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

static void save_all(report *made, const fereg_result *result, const char *subject) {
    const request *asked = result->tag;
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

static void flush_page(report *made) {
    if (made->page.count == 0)
        return;
    if (made->page.results[0].number > 1)
        fputc('\n', made->results.stream);
    write_side_by_side(made->results.stream, &made->page, made->line->style.format);
    clear_page(&made->page);
}

static void write_result(report *made, const fereg_result *result) {
    FILE *out = made->results.stream;
    const output_format format = made->line->style.format;
    if (format == FORMAT_JSON) {
        write_json(out, result);
    } else if (format == FORMAT_CSV) {
        write_csv(out, result, made->count);
    } else if (result->error && !made->has_several) {
        return;
    } else if (format == FORMAT_TABLE && (!made->has_several || result->single)) {
        flush_page(made);
        fputs(made->count > 1 ? "\n" : "", out);
        write_table(out, result);
    } else {
        if (result->single && made->page.count + 2 > PAGE_MODELS)
            flush_page(made);
        add_to_page(&made->page, result, made->count);
        if (result->single)
            add_to_page(&made->page, result->single, made->count);
        if (made->page.count >= page_capacity(made))
            flush_page(made);
    }
}

bool report_result(const fereg_result *result, void *state) {
    report *made = state;
    region *memory = NULL;
    made->count++;
    const char *subject = subject_of(made, result, &memory);
    if (result->error) {
        print_error(subject, result->error);
        made->has_failure = true;
    } else {
        print_notes(result, subject, &memory);
        save_all(made, result, subject);
        if (made->line->style.plot && made->plotted.count < PAGE_MODELS)
            add_to_page(&made->plotted, result, made->count);
        made->fitted_count++;
    }
    region_free(memory);
    clear_progress();
    write_result(made, result);
    return output_flush(&made->results, &made->error) == FEREG_OK;
}

bool report_flush(report *made) {
    flush_page(made);
    return output_flush(&made->results, &made->error) == FEREG_OK;
}

bool report_failed_line(report *made, const char *text, const fereg_error *error) {
    made->has_several = false;
    return report_result(&(fereg_result){.formula = text, .error = error}, made) && report_flush(made);
}

static fereg_status draw_plot(const report *made, fereg_error *error) {
    output file;
    TRY(output_open(&file, made->line->style.plot, error));
    if (made->fitted_count > PAGE_MODELS)
        print_note("", &(fereg_note){FEREG_WARNING, "the plot has room for only the first 12 models"});
    write_plot(file.stream, &made->plotted);
    return output_commit(&file, error);
}

fereg_status report_close(report *made, bool is_complete, fereg_error *error) {
    clear_progress();
    flush_page(made);
    const bool keeps = is_complete && made->fitted_count > 0;
    fereg_status status = keeps ? output_commit(&made->results, error) : FEREG_OK;
    output_discard(&made->results);
    if (keeps && status == FEREG_OK && made->line->style.plot)
        status = draw_plot(made, error);
    clear_page(&made->plotted);
    return status;
}
