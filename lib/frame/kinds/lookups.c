/* Comparisons of levels: with texts in quotes, and between two columns of text. Each is answered once for
 * every level, so that a row only looks its answer up.
 *
 * Dates are compared as dates, however they are spelled or stored. A level that is a month or a quarter
 * stands for its first day. A text in quotes that is a month, a quarter or a year stands for all of it, so
 * that day <= "2020-03" includes the whole of March. Times are compared by the local clock, unless both sides
 * have an offset from UTC. */
#include "base/error.h"
#include "base/numbers.h"
#include "frame/kinds/kinds.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *text;
    int32_t code; /* of the level that has this label, or -1 */
} coded_text;

static int compare_texts(const void *a, const void *b) {
    return strcmp(((const coded_text *)a)->text, ((const coded_text *)b)->text);
}

static coded_text *find_text(const coded_text *sorted, int32_t count, const char *text) {
    return bsearch(&(coded_text){text, 0}, sorted, (size_t)count, sizeof *sorted, compare_texts);
}

/* ---- Dates in quotes ---- */

/* What a text in quotes stands for: one moment, or all from then until the clock shows `end`. */
typedef struct {
    time_point begin;
    double end;
} time_range;

/* `month` counts from the start of the year 0. */
static time_point start_of_month(int month) {
    return moment_of_date((date){month / 12, month % 12 + 1, .day = 1});
}

/* Beside a column of fiscal quarters or years, "2020Q1" and "2020" are fiscal too. */
static date_verdict read_range(const char *text, time_scale scale, time_range *range) {
    date when, other;
    const bool is_year = strlen(text) == 4 && strspn(text, "0123456789") == 4;
    if (is_year)
        when = (date){(int)strtol(text, NULL, 10), 1, 1, .months = 12};
    else if (!parse_date(span_of(text), true, &when) && !parse_date(span_of(text), false, &when))
        return NOT_DATES;
    const int month = 12 * when.year + when.month - 1 - (when.months > 1 ? scale.months_early : 0);
    *range = when.months > 0 ? (time_range){start_of_month(month), start_of_month(month + when.months).clock}
                             : (time_range){moment_of_date(when), -INFINITY};
    return parse_date(span_of(text), false, &other) && other.month != when.month ? AMBIGUOUS_DATES : DATES;
}

static int compare_with_range(time_point point, time_range range) {
    const double utc_lead = point.utc - range.begin.utc;
    const double lead = isnan(utc_lead) ? point.clock - range.begin.clock : utc_lead;
    return lead < 0 ? -1 : lead > 0 && point.clock >= range.end;
}

/* ---- With texts ---- */

typedef struct {
    node base; /* its input is the levels */
    operation op;
    value_list values;
    int32_t *by_code; /* the answer for each level */
} text_lookup;

/* Sorted, and each once. NULL when memory runs out. */
static coded_text *wanted_texts(frame *data, value_list values, int32_t *count) {
    coded_text *texts = region_alloc(&data->memory, (size_t)values.count, sizeof *texts);
    int32_t listed = 0;
    for (int i = 0; texts && i < values.count; i++)
        if (!isnan(values.values[i]->number))
            texts[listed++] = (coded_text){values.values[i]->text, -1};
    if (texts)
        qsort(texts, (size_t)listed, sizeof *texts, compare_texts);
    *count = 0;
    for (int32_t i = 0; i < listed; i++)
        if (*count == 0 || compare_texts(&texts[*count - 1], &texts[i]) != 0)
            texts[(*count)++] = texts[i];
    return texts;
}

static bool is_ordering(operation op) {
    return op != OP_IN && !is_equality(op);
}

/* Sets each level's answer to the sign of its comparison with the texts: 0 if it equals any of them. */
static fereg_status compare_dates(region **scratch, text_lookup *lookup, coded_text *texts, int32_t count,
                                  date_verdict *verdict, fereg_error *error) {
    const node *levels = lookup->base.left;
    time_range *ranges = region_alloc(scratch, (size_t)count, sizeof *ranges);
    if (!ranges)
        return FAIL_NO_MEMORY(error);
    *verdict = count > 0 ? DATES : NOT_DATES;
    for (int32_t i = 0; i < count; i++)
        *verdict =
            (date_verdict)smaller(*verdict, read_range(texts[i].text, type_of(levels).time, &ranges[i]));
    if (*verdict == NOT_DATES)
        return FEREG_OK;
    time_point *moments = region_alloc(scratch, (size_t)levels->range, sizeof *moments);
    if (!moments)
        return FAIL_NO_MEMORY(error);
    *verdict = (date_verdict)smaller(*verdict, read_moments(levels, moments));
    for (int32_t code = 0; *verdict == DATES && code < levels->range; code++) {
        for (int32_t i = 0; i < count; i++) {
            const int sign = compare_with_range(moments[code], ranges[i]);
            lookup->by_code[code] = i == 0 || sign == 0 ? sign : lookup->by_code[code];
            texts[i].code = sign == 0 ? code : texts[i].code;
        }
    }
    return FEREG_OK;
}

static bool is_iso_date(const char *text) {
    return fnmatch("[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]*", text, 0) == 0;
}

/* Whether the alphabet would order the two otherwise than as the numbers or dates that they are. */
static bool has_other_order(const node *levels, int32_t code, const char *label, const char *wanted) {
    date parsed;
    if (parse_date(span_of(label), true, &parsed) || parse_date(span_of(label), false, &parsed))
        return !is_iso_date(label) || !is_iso_date(wanted);
    return !isnan(code_number(levels, code));
}

/* As compare_dates, by the alphabet. */
static fereg_status order_labels(text_lookup *lookup, const char *wanted, fereg_error *error) {
    const node *levels = lookup->base.left;
    for (int32_t code = 0; code < levels->range; code++) {
        label_buffer room;
        const char *label = code_label(levels, code, &room);
        if (has_other_order(levels, code, label, wanted))
            return FAIL(
                error, FEREG_BAD_DATA,
                "%s cannot be ordered against a text: write a number without quotes, and dates as 2020-03-31",
                levels->name);
        lookup->by_code[code] = strcmp(label, wanted);
    }
    return FEREG_OK;
}

/* As compare_dates, for equality alone. Gives whether every text was found. */
static bool find_labels(text_lookup *lookup, coded_text *texts, int32_t count) {
    const node *levels = lookup->base.left;
    for (int32_t code = 0; code < levels->range; code++) {
        label_buffer room;
        coded_text *found =
            is_stored(levels) ? find_text(texts, count, stored_label(levels, code, &room)) : NULL;
        found = found ? found : find_text(texts, count, code_label(levels, code, &room));
        lookup->by_code[code] = !found;
        if (found)
            found->code = code;
    }
    while (count > 0 && texts[count - 1].code >= 0)
        count--;
    return count == 0;
}

static fereg_status find_signs(region **scratch, text_lookup *lookup, coded_text *texts, int32_t count,
                               fereg_error *error) {
    const node *levels = lookup->base.left;
    date_verdict verdict = NOT_DATES;
    TRY(compare_dates(scratch, lookup, texts, count, &verdict, error));
    if (verdict == DATES)
        return FEREG_OK;
    if (!is_ordering(lookup->op))
        return find_labels(lookup, texts, count) || verdict == NOT_DATES ? FEREG_OK
                                                                         : fail_as_ambiguous(levels, error);
    if (type_of(levels).is_ordered && !is_stored(levels)) {
        *error = *type_of(levels).number_fault;
        return error->status;
    }
    if (type_of(levels).is_ordered)
        return compare_with_stored_level(levels, texts->text, lookup->by_code, error);
    return verdict == NOT_DATES ? order_labels(lookup, texts->text, error) : fail_as_ambiguous(levels, error);
}

static void warn_of_absent(const frame *data, const node *levels, const coded_text *texts, int32_t count) {
    const char *first = NULL;
    int32_t absent = 0;
    for (int32_t i = 0; i < count; i++)
        if (texts[i].code < 0 && absent++ == 0)
            first = texts[i].text;
    if (absent > 1)
        report_note(data->context, FEREG_WARNING, "no row has %s \"%s\", or %d more of the list",
                    levels->name, first, absent - 1);
    else if (first)
        report_note(data->context, FEREG_WARNING, "no row has %s \"%s\"%s", levels->name, first,
                    *first ? "" : "; an empty cell is found by missing()");
}

static fereg_status answer_lookup(frame *data, node *self, fereg_error *error) {
    text_lookup *lookup = (text_lookup *)self;
    int32_t count = 0;
    coded_text *texts = wanted_texts(data, lookup->values, &count);
    lookup->by_code = region_alloc(&data->memory, (size_t)self->left->range, sizeof *lookup->by_code);
    if (!texts || !lookup->by_code)
        return FAIL_NO_MEMORY(error);
    region *scratch = NULL;
    const fereg_status status = find_signs(&scratch, lookup, texts, count, error);
    region_free(scratch);
    TRY(status);
    for (int32_t code = 0; code < self->left->range; code++)
        lookup->by_code[code] =
            order_satisfies(lookup->op == OP_IN ? OP_EQUAL : lookup->op, lookup->by_code[code]);
    if (!is_ordering(lookup->op))
        warn_of_absent(data, self->left, texts, count);
    return FEREG_OK;
}

static void read_answers(const node *self, row_range rows, double *out) {
    const int32_t *answers = ((const text_lookup *)self)->by_code;
    int32_t codes[BATCH_ROWS];
    read_codes(self->left, rows, codes);
    for (int64_t i = 0; i < rows.count; i++)
        out[i] = codes[i] < 0 ? NAN : (double)answers[codes[i]];
}

static bool same_texts(const node *a, const node *b) {
    return same_values(((const text_lookup *)a)->values, ((const text_lookup *)b)->values);
}

static const node_kind LOOKUP = {sizeof(text_lookup), .same = same_texts, .resolve = answer_lookup,
                                 .read_numbers = read_answers};

node *lookup_node(frame *data, operation op, node *levels, value_list texts) {
    const text_lookup wanted = {{&LOOKUP, levels, .key = op}, op, .values = texts};
    return intern_node(data, &wanted.base);
}

bool is_lookup(const node *value) {
    return value->kind == &LOOKUP;
}

/* ---- Between columns ---- */

typedef struct {
    node base; /* its key is the operation */
    /* The levels of both inputs on one line, those of the left first. Rows are compared by these. */
    const double *places;
} level_match;

/* A level on the right is at its own code, and one on the left at that of the same label, or at -1. */
static bool place_by_labels(region **scratch, const node *match, double *places) {
    const int32_t count = match->right->range;
    coded_text *labels = region_alloc(scratch, (size_t)count, sizeof *labels);
    label_buffer room;
    if (!labels)
        return false;
    for (int32_t code = 0; code < count; code++) {
        places[(int64_t)match->left->range + code] = code;
        labels[code] =
            (coded_text){region_printf(scratch, "%s", code_label(match->right, code, &room)), code};
        if (!labels[code].text)
            return false;
    }
    qsort(labels, (size_t)count, sizeof *labels, compare_texts);
    for (int32_t code = 0; code < match->left->range; code++) {
        const coded_text *found = find_text(labels, count, code_label(match->left, code, &room));
        places[code] = found ? found->code : -1;
    }
    return true;
}

static fereg_status place_levels(region **scratch, const node *match, double *places, size_t count,
                                 fereg_error *error) {
    time_point *moments = region_alloc(scratch, count, sizeof *moments);
    if (!moments)
        return FAIL_NO_MEMORY(error);
    const date_verdict left = read_moments(match->left, moments),
                       right = read_moments(match->right, moments + match->left->range);
    if (left == DATES && right == DATES) {
        bool has_offsets = true;
        for (size_t i = 0; i < count; i++)
            has_offsets &= !isnan(moments[i].utc);
        for (size_t i = 0; i < count; i++)
            places[i] = has_offsets ? moments[i].utc : moments[i].clock;
        return FEREG_OK;
    }
    if (left != NOT_DATES && right != NOT_DATES && (left != right || is_ordering((operation)match->key)))
        return fail_as_ambiguous(match->left, error);
    if (is_ordering((operation)match->key)) {
        *error = *type_of(left == NOT_DATES ? match->left : match->right).number_fault;
        return error->status;
    }
    return place_by_labels(scratch, match, places) ? FEREG_OK : FAIL_NO_MEMORY(error);
}

static fereg_status match_labels(frame *data, node *match, fereg_error *error) {
    const size_t count = (size_t)match->left->range + (size_t)match->right->range;
    double *places = region_alloc(&data->memory, count, sizeof *places);
    region *scratch = NULL;
    const fereg_status status =
        places ? place_levels(&scratch, match, places, count, error) : FAIL_NO_MEMORY(error);
    region_free(scratch);
    ((level_match *)match)->places = places;
    return status;
}

static void compare_places(const node *match, row_range rows, double *out) {
    const double *places = ((const level_match *)match)->places;
    double right[BATCH_ROWS];
    read_by_code(match->left, places, rows, out);
    read_by_code(match->right, places + match->left->range, rows, right);
    apply_binary((operation)match->key, rows.count, out, right);
}

static const node_kind MATCH = {sizeof(level_match), .resolve = match_labels, .read_numbers = compare_places};

node *match_node(frame *data, operation op, node *left_levels, node *right_levels) {
    const level_match wanted = {.base = {&MATCH, left_levels, right_levels, .key = op}};
    return intern_node(data, &wanted.base);
}

/* ---- Numbers or text, which only the rows can tell ---- */

typedef struct {
    node base;
    bool is_text; /* so it reads its right input, and not its left */
} either;

/* TRUE and FALSE are taken as numbers, which do not depend on how they are spelled. So are texts that are all
 * numbers, where their order is asked for. */
static bool reads_only_text(const node *value) {
    if (value->kind == &MATCH)
        return reads_only_text(value->left) && reads_only_text(value->right) &&
               (is_equality((operation)value->key) ||
                (type_of(value->left).number_fault && type_of(value->right).number_fault));
    return type_of(value).is_text && !type_of(value).is_logical;
}

static node *chosen_input(const node *self) {
    return ((const either *)self)->is_text ? self->right : self->left;
}

static fereg_status choose_input(frame *data, node *self, fereg_error *error) {
    ((either *)self)->is_text = reads_only_text(self->right);
    return resolve_node(data, chosen_input(self), error);
}

static void read_chosen(const node *self, row_range rows, double *out) {
    read_numbers(chosen_input(self), rows, out);
}

node *numbers_or_texts(frame *data, node *of_numbers, node *of_texts) {
    static const node_kind KIND = {sizeof(either), .resolves_inputs = true, .resolve = choose_input,
                                   .read_numbers = read_chosen};
    const either wanted = {.base = {&KIND, of_numbers, .right = of_texts}};
    return intern_node(data, &wanted.base);
}
