#include "text/dates.h"

#include "text/number.h"
#include "text/unicode.h"

static bool take_integer(span *text, size_t fewest, size_t most, int *value) {
    size_t count = 0;
    for (*value = 0; count < text->length && count < most && is_digit(text->at[count]); count++)
        *value = *value * 10 + text->at[count] - '0';
    *text = span_after(*text, count);
    return count >= fewest;
}

static bool take_one_of(span *text, const char *bytes) {
    const bool found = text->length > 0 && *text->at && strchr(bytes, *text->at);
    *text = span_after(*text, found);
    return found;
}

static bool take_month_name(span *text, int *month) {
    const char *name = "janfebmaraprmayjunjulaugsepoctnovdec";
    for (*month = 1; text->length >= 3 && *name; ++*month, name += 3) {
        if (equal_ignoring_case((span){text->at, 3}, (span){name, 3})) {
            *text = span_after(*text, 3);
            return true;
        }
    }
    return false;
}

static bool take_year_first(span *text, date *parsed) {
    if (!take_integer(text, 4, 4, &parsed->year))
        return false;
    const bool is_separated = take_one_of(text, "-/. ");
    parsed->day = 1;
    if (take_one_of(text, "qQ")) {
        const bool found = take_integer(text, 1, 1, &parsed->month);
        parsed->month = 3 * parsed->month - 2;
        return found;
    }
    return (take_one_of(text, "mM") || is_separated) && take_integer(text, 1, 2, &parsed->month) &&
           (!take_one_of(text, "-/.") || take_integer(text, 1, 2, &parsed->day));
}

static bool take_year_last(span *text, bool day_first, date *parsed) {
    if (!take_integer(text, 1, 2, &parsed->day))
        return false;
    const bool has_points = take_prefix(text, ".");
    const bool is_separated = has_points || take_one_of(text, "-/ ");
    if (!take_month_name(text, &parsed->month)) {
        if (!is_separated || !take_integer(text, 1, 2, &parsed->month))
            return false;
        if (!day_first && !has_points)
            *parsed = (date){.month = parsed->day, .day = parsed->month};
    }
    take_one_of(text, "-/. ");
    return take_integer(text, 4, 4, &parsed->year);
}

static bool is_midnight_or_nothing(span text) {
    if (take_one_of(&text, " T"))
        while (take_one_of(&text, "0:.+Z"))
            continue;
    return text.length == 0;
}

bool parse_date(span text, bool day_first, date *parsed) {
    span rest = text;
    if (!take_year_first(&rest, parsed)) {
        rest = text;
        if (!take_year_last(&rest, day_first, parsed))
            return false;
    }
    return is_midnight_or_nothing(rest) && parsed->month >= 1 && parsed->month <= 12 && parsed->day >= 1 &&
           parsed->day <= 31;
}

/* With years that begin in March, the leap day comes last, and five months always take 153 days. */
int64_t day_number(date when) {
    const int64_t year = when.year + 400 - (when.month <= 2), month = (when.month + 9) % 12;
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + when.day;
}
