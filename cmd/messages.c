#include "messages.h"

#include "base/context.h"
#include "formats/text.h"

#include <math.h>
#include <unistd.h>

static const double PATIENCE_SECONDS = 1, REDRAW_SECONDS = 0.1;
static const char ERASE_LINE[] = "\r\033[K";

static verbosity chosen_talk;
static double next_redraw;
static volatile sig_atomic_t is_progress_shown;

void start_messages(verbosity talk) {
    chosen_talk = talk;
    next_redraw = talk != QUIET && isatty(STDERR_FILENO) ? seconds_now() + PATIENCE_SECONDS : INFINITY;
}

void clear_progress(void) {
    if (is_progress_shown && write(STDERR_FILENO, ERASE_LINE, sizeof ERASE_LINE - 1) > 0)
        is_progress_shown = false;
}

void show_progress(const fereg_progress *progress, void *unused) {
    static fereg_progress method; /* one that is under way, whose solves would hide its own progress */
    (void)unused;
    if (strcmp(progress->phase, "demean") != 0)
        method =
            progress->fraction < 1 && strcmp(progress->phase, "read") != 0 ? *progress : (fereg_progress){0};
    const fereg_progress *outer = method.phase ? &method : progress;
    if (seconds_now() < next_redraw)
        return;
    next_redraw = seconds_now() + REDRAW_SECONDS;
    is_progress_shown = true;
    fprintf(stderr, "%sfereg: %s", ERASE_LINE, outer->phase);
    if (!isnan(outer->fraction))
        fprintf(stderr, " %.0f%%", 100 * outer->fraction);
    if (progress->iteration > 0)
        fprintf(stderr, ", iteration %d, error %.1e", progress->iteration, progress->error_estimate);
    fflush(stderr);
}

static void print_line(const char *kind, const char *subject, const char *text) {
    clear_progress();
    fflush(stdout); /* keeps the order where both go to one place */
    fprintf(stderr, "fereg: %s", kind);
    put_escaped(stderr, subject, NULL);
    put_escaped(stderr, text, NULL);
    fputc('\n', stderr);
}

void print_error(const char *subject, const fereg_error *error) {
    print_line("", subject, error->message);
    if (*error->excerpt)
        fprintf(stderr, "  %s\n  %*s^\n", error->excerpt,
                display_width((span){error->excerpt, (size_t)error->caret}), "");
}

void print_note(const char *subject, const fereg_note *note) {
    static const char *const KINDS[] = {"", "note: ", "note: ", "warning: "};
    if (note->severity >= (chosen_talk == QUIET    ? FEREG_WARNING
                           : chosen_talk == NORMAL ? FEREG_ADVICE
                                                   : FEREG_DETAIL))
        print_line(KINDS[note->severity], subject, note->text);
}
