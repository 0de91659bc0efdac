#include "messages.h"

#include "common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double PATIENCE_SECONDS = 1, REDRAW_SECONDS = 0.1;
static const char ERASE_LINE[] = "\r\033[K";

static fereg_severity least_shown = FEREG_ADVICE;
static double next_redraw = INFINITY;
static volatile sig_atomic_t is_progress_shown;

void start_messages(verbosity talk) {
    least_shown = talk == QUIET ? FEREG_WARNING : talk == VERBOSE ? FEREG_DETAIL : FEREG_ADVICE;
    next_redraw = talk != QUIET && isatty(STDERR_FILENO) ? clock_seconds() + PATIENCE_SECONDS : INFINITY;
}

/* ---- Progress ---- */

/* The phase that the bar shows, and when and how far along it was first seen. */
static struct {
    fereg_progress latest;
    double first_seen, first_fraction;
} phase;

/* A method that is under way keeps the bar, as its many solves would otherwise hide its own progress. */
static void follow_phase(const fereg_progress *progress, double now) {
    const bool is_same = phase.latest.phase && strcmp(progress->phase, phase.latest.phase) == 0;
    const bool is_in_method =
        phase.latest.phase && phase.latest.fraction < 1 && strcmp(phase.latest.phase, "read") != 0;
    if (is_in_method && !is_same && strcmp(progress->phase, "demean") == 0)
        return;
    if (!is_same || !(progress->fraction >= phase.latest.fraction)) {
        phase.first_seen = now;
        phase.first_fraction = progress->fraction;
    }
    phase.latest = *progress;
}

static void draw_bar(double fraction) {
    static const char FULL[] = "####################";
    const int width = sizeof FULL - 1;
    fprintf(stderr, " [%-*.*s] %.0f%%", width, (int)(width * fraction), FULL, 100 * fraction);
}

/* At the phase's speed so far. NaN until it has run long enough to tell. */
static double seconds_left(double now) {
    const double elapsed = now - phase.first_seen, done = phase.latest.fraction - phase.first_fraction;
    return elapsed >= PATIENCE_SECONDS && done > 0 ? elapsed * (1 - phase.latest.fraction) / done : NAN;
}

static void draw_time_left(double seconds) {
    if (seconds < 100)
        fprintf(stderr, ", %.0f s left", ceil(seconds));
    else if (seconds < 100 * 60)
        fprintf(stderr, ", %.0f min left", seconds / 60);
    else
        fprintf(stderr, ", %.1f hours left", seconds / 3600);
}

void show_progress(const fereg_progress *progress, void *unused) {
    (void)unused;
    if (isinf(next_redraw))
        return;
    const double now = clock_seconds();
    follow_phase(progress, now);
    if (now < next_redraw)
        return;
    next_redraw = now + REDRAW_SECONDS;
    is_progress_shown = true;
    fprintf(stderr, "%sfereg: %s", ERASE_LINE, phase.latest.phase);
    if (!isnan(phase.latest.fraction))
        draw_bar(phase.latest.fraction);
    if (!isnan(seconds_left(now)))
        draw_time_left(seconds_left(now));
    else if (progress->iteration > 0)
        fprintf(stderr, ", iteration %d, error %.1e", progress->iteration, progress->error_estimate);
    fflush(stderr);
}

void clear_progress(void) {
    if (is_progress_shown && write(STDERR_FILENO, ERASE_LINE, sizeof ERASE_LINE - 1) > 0)
        is_progress_shown = false;
}

/* ---- Lines ---- */

static void put_printable(const char *text) {
    char *printable = or_exit(fereg_printable(text));
    fputs(printable, stderr);
    free(printable);
}

static void print_line(const char *kind, const char *subject, const char *text) {
    clear_progress();
    fflush(stdout); /* keeps the order where both go to one place */
    fprintf(stderr, "fereg: %s", kind);
    put_printable(subject);
    put_printable(text);
    fputc('\n', stderr);
}

void print_error(const char *subject, const fereg_error *error) {
    print_line("", subject, error->message);
    if (*error->excerpt)
        fprintf(stderr, "  %s\n  %*s^\n", error->excerpt,
                fereg_text_width(error->excerpt, (size_t)error->caret), "");
}

void print_note(const char *subject, const fereg_note *note) {
    static const char *const KINDS[] = {"", "note: ", "note: ", "warning: "};
    if (note->severity >= least_shown)
        print_line(KINDS[note->severity], subject, note->text);
}

void print_run_note(const fereg_note *note, void *unused) {
    (void)unused;
    print_note("", note);
}

/* ---- The notes of results ---- */

enum { MAX_COUNTED_NOTES = 32, SHOWN_LEVELS = 10 };

typedef struct {
    int count;
    struct {
        char *text;
        size_t times;
    } notes[MAX_COUNTED_NOTES];
} note_counts;

static note_counts advice, level_notes;

/* How often the text has come, this time included; 1 for one that the list has no room for. */
static size_t count_note(note_counts *seen, const char *text) {
    int place = 0;
    while (place < seen->count && strcmp(seen->notes[place].text, text) != 0)
        place++;
    if (place == MAX_COUNTED_NOTES)
        return 1;
    if (place == seen->count)
        seen->notes[seen->count++].text = new_text("%s", text);
    return ++seen->notes[place].times;
}

/* Advice that differs only in its numbers, such as the count of clusters, is the same advice. */
static bool is_old_advice(const char *text) {
    char *words = new_text("%s", text), *end = words;
    for (; *text; text++)
        if (*text < '0' || *text > '9')
            *end++ = *text;
    *end = '\0';
    const bool is_old = count_note(&advice, words) > 1;
    free(words);
    return is_old;
}

static bool is_repeat(const fereg_result *result, const fereg_note *note) {
    if (note->severity == FEREG_ADVICE)
        return is_old_advice(note->text);
    return note->severity == FEREG_NOTE && result->by_name && least_shown > FEREG_DETAIL &&
           count_note(&level_notes, note->text) > SHOWN_LEVELS;
}

void print_repeats(void) {
    for (int i = 0; i < level_notes.count; i++) {
        char subject[64];
        const size_t levels = level_notes.notes[i].times;
        snprintf(subject, sizeof subject, "%zu more of the levels: ", levels - SHOWN_LEVELS);
        if (levels > SHOWN_LEVELS)
            print_note(subject, &(fereg_note){FEREG_NOTE, level_notes.notes[i].text});
        free(level_notes.notes[i].text);
    }
    level_notes = (note_counts){0};
}

static bool has_note(const fereg_result *result, const fereg_note *note) {
    for (size_t i = 0; i < result->note_count; i++)
        if (strcmp(result->notes[i].text, note->text) == 0)
            return true;
    return false;
}

/* Only what the fit in double precision does not say too. */
static void print_single_notes(const char *subject, const fereg_result *result) {
    const fereg_result *single = result->single;
    char *in_single = new_text("%sin single precision: ", subject);
    if (single->error)
        print_note(in_single, &(fereg_note){FEREG_WARNING, single->error->message});
    for (size_t i = 0; i < single->note_count; i++)
        if (!has_note(result, &single->notes[i]))
            print_note(in_single, &single->notes[i]);
    free(in_single);
}

static void print_seconds(const char *subject, const fereg_seconds *took) {
    char *text =
        new_text("seconds: read %.3g, wait for the GPU %.3g, prepare %.3g, demean %.3g, estimate %.3g",
                 took->read, took->gpu_start, took->prepare, took->demean, took->estimate);
    print_note(subject, &(fereg_note){FEREG_DETAIL, text});
    free(text);
}

void print_result_notes(const char *subject, const fereg_result *result) {
    for (size_t i = 0; i < result->note_count; i++)
        if (!is_repeat(result, &result->notes[i]))
            print_note(subject, &result->notes[i]);
    if (result->single)
        print_single_notes(subject, result);
    if (least_shown == FEREG_DETAIL)
        print_seconds(subject, &result->seconds);
}
