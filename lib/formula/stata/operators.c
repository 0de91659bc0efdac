/* One variable of a Stata line, with the operators of factor variables and time series that stand before it:
 *
 *   operators = {operator {operator} "."}
 *   operator  = "c" | "i" [numbers] | numbers | "b" base | ("L" | "F" | "D" | "S") [numbers]
 *   base      = "n" | number | "(" (number | "first" | "last" | "frequent") ")"
 *   numbers   = number | "(" {number | number "/" number | number "(" step ")" number} ")"
 */
#include "base/text/number.h"
#include "formula/stata/reader.h"

#include <math.h>
#include <strings.h>

/* ---- Numbers ---- */

static int take_integer(stata_reader *line) {
    enum { MOST_DIGITS = 9 };
    const bool is_negative = accept_text(line, "-");
    const char *first = line->at;
    int value = 0;
    while (line->at < line->end && is_digit(*line->at) && line->at < first + MOST_DIGITS)
        value = 10 * value + (*line->at++ - '0');
    if (line->at == first || (line->at < line->end && is_digit(*line->at)))
        FAIL_AT(line, first, "expected a whole number of at most %d digits", MOST_DIGITS);
    return is_negative ? -value : value;
}

/* 3, 1/4 or 0(2)6. */
static void take_range(stata_reader *line, value_list *list) {
    const int offset = offset_of(line, line->at), first = take_integer(line);
    int last = first, step = 1;
    if (accept_text(line, "/")) {
        last = take_integer(line);
        step = last < first ? -1 : 1;
    } else if (accept_text(line, "(")) {
        step = take_integer(line);
        if (step == 0 || !accept_text(line, ")"))
            fail_at(line->in, offset, "expected a list such as 1 2 4, 1/4 or 0(2)6");
        last = take_integer(line);
    }
    if ((last - first) / step >= MAX_FORMULA_TERMS)
        fail_at(line->in, offset, "this makes more than %d terms, which is the limit", MAX_FORMULA_TERMS);
    for (int i = 0; i == 0 || i <= (last - first) / step; i++)
        add_value(line->in, list, number_leaf(line->in, first + i * step, offset));
}

/* The number or the list in brackets after an operator's letter; empty if there is neither. */
static value_list take_numbers(stata_reader *line) {
    value_list list = {0};
    const int offset = offset_of(line, line->at);
    if (is_digit(*line->at))
        add_value(line->in, &list, number_leaf(line->in, take_integer(line), offset));
    if (list.count > 0 || *line->at != '(')
        return list;
    const span after = enter_part(line, take_brackets(line));
    do
        take_range(line, &list);
    while (accept_text(line, ",") || has_more(line));
    enter_part(line, after);
    return list;
}

/* ---- Operators ---- */

bool read_base(parser *in, span text, int offset, stata_operators *known) {
    double level = 0;
    known->base_rule = abbreviates(text, "LAST")       ? BASE_LAST
                       : abbreviates(text, "FREQuent") ? BASE_FREQUENT
                                                       : BASE_FIRST;
    known->has_no_base = abbreviates(text, "NONE");
    known->base = parse_number(text, '.', &level) && isfinite(level) ? number_leaf(in, level, offset) : NULL;
    return known->base || known->has_no_base || known->base_rule != BASE_FIRST || abbreviates(text, "FIRST");
}

static void take_base(stata_reader *line, stata_operators *known) {
    const char *first = line->at;
    const int offset = offset_of(line, first);
    known->mark = CATEGORICAL;
    known->names_base = true;
    if (is_digit(*first))
        known->base = number_leaf(line->in, take_integer(line), offset);
    else if (accept_text(line, "n"))
        known->has_no_base = true;
    else if (*first != '(' || !read_base(line->in, take_brackets(line), offset, known))
        FAIL_AT(line, first, "give the base as in ib3.g, ib(last).g or ib(freq).g");
}

static void take_shift(stata_reader *line, stata_operators *known) {
    if (known->shift_count == MAX_SHIFTS)
        FAIL_AT(line, line->at, "there are more than %d time operators, which is the limit", MAX_SHIFTS);
    time_shift *shift = &known->shifts[known->shift_count++];
    const int offset = offset_of(line, line->at);
    shift->letter = (char)(*line->at++ & ~0x20);
    shift->by = take_numbers(line);
    if (shift->by.count == 0)
        add_value(line->in, &shift->by, number_leaf(line->in, 1, offset));
    for (int i = 0; i < shift->by.count; i++) {
        const double by = shift->by.values[i]->number;
        if (fabs(by) > MAX_LAG || (by < 0 && strchr("DS", shift->letter)))
            fail_at(line->in, offset, "a lag is at most %d, and a difference not negative", MAX_LAG);
    }
}

static void take_operator(stata_reader *line, stata_operators *known) {
    const char letter = (char)(*line->at | 0x20);
    if (strchr("lfds", letter)) {
        take_shift(line, known);
    } else if (accept_text(line, "b")) {
        take_base(line, known);
    } else if (letter == 'c') {
        line->at++;
        known->mark = CONTINUOUS;
    } else if (letter == 'i' || is_digit(*line->at)) {
        line->at += letter == 'i';
        known->mark = CATEGORICAL;
        known->levels = take_numbers(line);
    } else {
        FAIL_AT(line, line->at, "before a dot can stand i, ib#, c, a level, L, F, D and S");
    }
}

/* The dot that ends the operators here, or NULL. */
static const char *find_dot(const stata_reader *line) {
    stata_reader ahead = *line;
    while (ahead.at < ahead.end && (is_word_byte(*ahead.at) || (*ahead.at == '(' && ahead.at > line->at))) {
        if (*ahead.at == '(')
            take_brackets(&ahead);
        else
            ahead.at++;
    }
    return ahead.at > line->at && ahead.at < ahead.end && *ahead.at == '.' ? ahead.at : NULL;
}

void take_operators(stata_reader *line, stata_operators *known) {
    for (const char *dot; has_more(line) && (dot = find_dot(line)); line->at++)
        while (line->at < dot)
            take_operator(line, known);
}

/* ---- The variable ---- */

const char *full_name(stata_reader *line, const char *name, int offset) {
    const text_list *all = line->draft->columns;
    const size_t length = strlen(name);
    const char *longer = NULL;
    int count = 0;
    line->draft->needs_columns |= !all;
    for (size_t i = 0; all && i < all->count; i++) {
        if (strcasecmp(all->texts[i], name) == 0)
            return name;
        if (strncmp(all->texts[i], name, length) == 0 && count++ == 0)
            longer = all->texts[i];
    }
    if (count > 1)
        fail_at(line->in, offset, "there is no column %.100s, and it begins %d, such as %.100s", name, count,
                longer);
    if (longer)
        ADD_NOTE(line->in, line->draft, FEREG_NOTE, "%.100s is short for the column %.100s", name, longer);
    return longer ? longer : name;
}

/* D2. is the difference of the difference, and S2. the difference over two periods. */
static const term_part *shifted_part(parser *in, const term_part *part, char letter, int by, int offset) {
    const token function = {.offset = offset, .text = letter == 'L' ? "l" : letter == 'F' ? "f" : "d"};
    const int periods = letter == 'D' ? 1 : by, times = letter == 'D' || (letter == 'S' && by == 0) ? by : 1;
    if (!in->has_panel && !defer_panel(in))
        fail_at(in, offset, "%c. needs --panel ID,TIME, which stands for xtset", letter);
    for (int i = 0; i < times; i++)
        part = new_part(in, PART_VALUE, KEPT_TEXT(in, "%s(%s,%d)", function.text, part->name, periods),
                        shifted(in, &function, part->value, periods));
    return part;
}

/* Stata's time operators commute: L.F.x is x, even where a neighbour is absent. So lags and leads are summed
 * into `net`, and applied after the differences. `lag` is the letter of the last of them, or 0. */
static void add_shifts(parser *in, const stata_operators *operators, int index, const term_part *part,
                       char lag, int net, term_list *parts) {
    const int offset = part->value->spot.offset;
    if (index == operators->shift_count || index == MAX_SHIFTS) {
        add_terms(in, parts,
                  single_term(in, lag ? shifted_part(in, part, lag, lag == 'F' ? -net : net, offset) : part));
        return;
    }
    const time_shift *shift = &operators->shifts[index];
    for (int i = 0; i < shift->by.count; i++) {
        const int by = (int)shift->by.values[i]->number;
        if (strchr("LF", shift->letter))
            add_shifts(in, operators, index + 1, part, shift->letter, net + (shift->letter == 'F' ? -by : by),
                       parts);
        else
            add_shifts(in, operators, index + 1, shifted_part(in, part, shift->letter, by, offset), lag, net,
                       parts);
    }
}

term_list shifted_column(stata_reader *line, const stata_operators *operators, const char *name, int offset) {
    parser *in = line->in;
    double count = 1;
    for (int i = 0; i < operators->shift_count; i++)
        count *= operators->shifts[i].by.count;
    if (count > MAX_FORMULA_TERMS)
        fail_at(in, offset, "this makes more than %d terms, which is the limit", MAX_FORMULA_TERMS);
    const expression *column = column_named(in, name, offset);
    term_list parts = {0};
    add_shifts(in, operators, 0, column_part(in, PART_VALUE, column), 0, 0, &parts);
    return parts;
}
