#include "results.h"

#include "common.h"
#include "destinations.h"
#include "messages.h"

#include <inttypes.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double GATHERING_SECONDS = 0.05;

static fereg_destination destination_of(const output *file) {
    return (fereg_destination){output_write, print_run_note, file->stream};
}

fereg_status results_open(results *made, fereg_error *error) {
    static char gathered[1 << 16]; /* standard output outlives the results */
    TRY(output_open(&made->file, made->line->output, error));
    made->is_terminal = isatty(fileno(made->file.stream));
    if (!made->is_terminal)
        setvbuf(made->file.stream, gathered, _IOFBF, sizeof gathered);
    const fereg_destination destination = destination_of(&made->file);
    const fereg_status status = fereg_report_open(made->line->settings, &destination, &made->report, error);
    if (status != FEREG_OK)
        output_discard(&made->file);
    return status;
}

/* ---- Saved rows ---- */

static fereg_status save(const fereg_result *result, fereg_save_kind kind, const char *path,
                         fereg_error *error) {
    output file;
    TRY(output_open(&file, path, error));
    return output_end(&file, fereg_save(result, kind, output_write, file.stream, error), error);
}

static void warn_of_components(const fereg_result *result, const char *subject) {
    char *text = new_text("%s and %s form %" PRId64
                          " connected components, and the saved effects can be compared only "
                          "within one; --connected largest keeps the largest",
                          result->fixed_effects[0].name, result->fixed_effects[1].name, result->components);
    print_note(subject, &(fereg_note){FEREG_WARNING, text});
    free(text);
}

static void save_all(results *made, const fereg_result *result, const char *subject) {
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

/* ---- Each result ---- */

static char *subject_of(const results *made, const fereg_result *result) {
    if (!made->has_several)
        return new_text("%s", "");
    if (result->by_name)
        return new_text("model %zu (%s = %.60s): ", result->model, result->by_name, result->by_level);
    return new_text("model %zu: ", result->model);
}

static void comment_and_save(results *made, const fereg_result *result) {
    char *subject = subject_of(made, result);
    if (result->error) {
        print_error(subject, result->error);
        made->has_failure = true;
    } else {
        print_result_notes(subject, result);
        if (result->tag && result->role == FEREG_MAIN_MODEL)
            save_all(made, result, subject);
        made->fitted_count++;
    }
    free(subject);
}

/* The window may be resized while a session lasts. */
static void follow_window(const results *made) {
    struct winsize window;
    if (made->is_terminal && ioctl(fileno(made->file.stream), TIOCGWINSZ, &window) == 0)
        fereg_report_set_width(made->report, window.ws_col);
}

/* Each result goes out at once, but for levels that come faster than they could be written one by one. Those
 * go before the buffer fills, which would cut a line. */
static bool send_results(results *made, const fereg_result *last) {
    FILE *stream = made->file.stream;
    const double now = clock_seconds();
    if (last->by_name && now < made->flushed_at + GATHERING_SECONDS &&
        __fpending(stream) < __fbufsize(stream) / 2)
        return true;
    made->flushed_at = now;
    return output_flush(&made->file, &made->error) == FEREG_OK;
}

/* Each line of a session is a run of its own, but their models are numbered throughout. */
bool take_result(const fereg_result *given, void *state) {
    results *made = state;
    fereg_result numbered = *given;
    const fereg_result *result = &numbered;
    made->count++;
    numbered.model = given->shard ? given->model : made->count;
    comment_and_save(made, result);
    clear_progress();
    follow_window(made);
    const fereg_status status = fereg_report_add(
        made->report, result, NULL, made->has_several ? FEREG_SIDE_BY_SIDE : FEREG_ALONE, &made->error);
    return output_explain(&made->file, status, &made->error) == FEREG_OK && send_results(made, result);
}

/* ---- The end of a line or of the run ---- */

static fereg_status finish_tables(results *made, fereg_error *error) {
    clear_progress();
    const fereg_status status = output_explain(&made->file, fereg_report_flush(made->report, error), error);
    print_repeats();
    return status;
}

bool results_flush(results *made) {
    return finish_tables(made, &made->error) == FEREG_OK &&
           output_flush(&made->file, &made->error) == FEREG_OK;
}

bool take_failed_line(results *made, const char *text, const fereg_error *error) {
    made->has_several = false;
    return take_result(&(fereg_result){.formula = text, .error = error}, made) && results_flush(made);
}

static fereg_status draw_plot(results *made, fereg_error *error) {
    output file;
    TRY(output_open(&file, made->line->plot, error));
    const fereg_destination destination = destination_of(&file);
    return output_end(&file, fereg_report_draw(made->report, &destination, error), error);
}

static fereg_status finish_files(results *made, bool is_complete, fereg_error *error) {
    TRY(finish_tables(made, error));
    const bool is_share = fereg_settings_get(made->line->settings, "shard", 0);
    if (!is_complete || (made->fitted_count == 0 && !is_share))
        return FEREG_OK;
    TRY(output_end(&made->file, FEREG_OK, error));
    return made->line->plot && made->fitted_count > 0 ? draw_plot(made, error) : FEREG_OK;
}

fereg_status results_close(results *made, bool is_complete, fereg_error *error) {
    const fereg_status status = finish_files(made, is_complete, error);
    output_discard(&made->file);
    fereg_report_close(made->report);
    return status;
}

/* ---- Results that were kept ---- */

/* As the run judged it, which went by what it was asked for. */
static bool are_several(fereg_result_list list) {
    const fereg_result *first = list.results[0];
    bool has_several = list.count > 1;
    for (size_t i = 0; i < first->option_count; i++)
        has_several |=
            strcmp(first->options[i].name, "by") == 0 || strcmp(first->options[i].name, "first-stage") == 0;
    return has_several || first->by_name;
}

static fereg_status take_results(const command_line *line, fereg_result_list list, bool *all_fitted,
                                 fereg_error *error) {
    results made = {.line = line, .has_several = are_several(list)};
    TRY(results_open(&made, error));
    for (size_t i = 0; i < list.count && take_result(list.results[i], &made); i++)
        continue;
    *all_fitted = !made.has_failure;
    TRY(results_close(&made, made.error.status == FEREG_OK, error));
    return (*error = made.error).status;
}

fereg_status report_files(const command_line *line, bool *all_fitted, fereg_error *error) {
    TRY(check_report_options(line, error));
    if (line->operand_count == 0)
        return FAIL(error, FEREG_BAD_USAGE, "--report needs a FILE of results, as --format json writes them");
    TRY(check_destinations(line, &(request_list){0}, error));
    fereg_result_list list;
    TRY(fereg_read_results(line->operands, (size_t)line->operand_count, &list, error));
    const fereg_status status = take_results(line, list, all_fitted, error);
    fereg_result_list_free(&list);
    return status;
}
