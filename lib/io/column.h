/* One column of a table that has been read: its numbers, or its codes and what they stand for. */
#ifndef FEREG_IO_COLUMN_H
#define FEREG_IO_COLUMN_H

#include "fereg.h"

#include <stdbool.h>
#include <stdint.h>

/* What the models want of a column: any combination of these, or 0 to skip it. */
enum {
    USE_NUMBERS = 1,
    USE_CODES = 2,
    USE_NUMBERS_OR_TEXT = 4, /* numbers, unless the column is text: then codes */
    USE_ALL_DIGITS = 8       /* numbers, and the exact values of the whole ones that doubles round */
};
typedef unsigned column_uses;

typedef struct {
    const char *name;

    /* With USE_NUMBERS or USE_NUMBERS_OR_TEXT, exactly one of these two is set. The fault names the first
     * cell that is no number; it fails the models that need this column's numbers, and no others. */
    const double *numbers; /* NaN where missing */
    const fereg_error *number_fault;
    bool has_non_finite; /* whether any of `numbers` is missing or infinite */
    bool is_positive;    /* whether all of them are finite and above 0 */
    bool is_float;       /* the file holds `numbers` in single precision */

    /* With USE_ALL_DIGITS. Only the rows whose number is_long have an entry: see base/text/number.h. */
    const unsigned __int128 *long_wholes;

    /* With USE_NUMBERS_OR_TEXT: the column is text, so take `codes` and ignore the fault. Numbers with a few
     * stray texts among them are not text, unless --as-text names the column. */
    bool is_text;
    bool is_logical; /* text that is all TRUE and FALSE, and so has numbers too */

    /* With USE_CODES or is_text. Cells that are spelled alike share a code, and no others do. Some codes may
     * be unused, but code_range is at most 4 * rows + 65536. */
    const int32_t *codes; /* -1 where missing, otherwise in [0, code_range) */
    int32_t code_range;
    /* The cells are ambiguous or cannot be decoded. This fails only the models that need the codes. */
    const fereg_error *code_fault;
    bool has_missing_code;
    bool codes_round_numbers; /* so rows of one code may differ in their numbers */

    struct column_builder *levels; /* private */
} table_column;

/* What Stata's xtset has left in a file. The names are those of its columns, or NULL. */
typedef struct {
    const char *unit, *time;
    int step; /* 0 if there is none */
} panel_setting;

/* Where a row is in its file, for messages. */
typedef struct {
    char text[512];
} row_place;

/* ---- Levels: what a column's codes stand for. All are safe on any thread. ---- */

typedef struct {
    char text[48];
} label_buffer;

/* The cell's text in UTF-8, its value label, or its date. It lives as long as both the table and `room`.
 * Values that share a label are told apart, as "other (8)" and "other (9)"; level_given_label gives
 * "other". */
const char *level_label(const table_column *column, int32_t code, label_buffer *room);
const char *level_given_label(const table_column *column, int32_t code, label_buffer *room);

/* The level as a number, so that ref=2000 finds "2000.0", or a labelled Stata value. NaN if it is none. */
double level_number(const table_column *column, int32_t code);

/* Sorts `count` distinct codes: in the order that the file gives a factor's levels; or else as numbers if all
 * are numbers, as dates if all are dates, and otherwise bytewise. Fails only when memory runs out. */
fereg_status sort_levels(const table_column *column, int32_t *codes, int32_t count, fereg_error *error);

#endif
