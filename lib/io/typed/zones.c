/* The C library knows one zone at a time, through the variable TZ, which belongs to the program that calls
 * us. So a zone's file is read here. Its format is TZif (RFC 8536): a header, a table of the instants at
 * which the offset changed, and a yearly rule for all later times, written as POSIX writes TZ. The header and
 * the table come twice, first with 32-bit instants, which are passed over. */
#include "io/typed/zones.h"

#include "base/text/dates.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { HOUR_SECONDS = 60 * 60, HEADER_BYTES = 44, TYPE_BYTES = 6, LARGEST_FILE = 64 << 10 };

/* "M3.2.0/2" is the second Sunday of March, at two by the clock. Week 5 is the last. */
typedef struct {
    int month, week, weekday, seconds;
} yearly_change;

typedef struct {
    int64_t instant;
    int offset; /* from then on */
} transition;

struct time_zone {
    transition *transitions; /* rising, from the beginning of time */
    size_t count;

    /* The rule after the last transition. The two offsets are equal where there is no summer time. */
    int standard, summer;
    yearly_change summer_begins, summer_ends;
};

/* ---- The yearly rule ---- */

static int take_count(const char **text) {
    int count = 0;
    for (int digits = 0; digits < 3 && isdigit((unsigned char)**text); digits++)
        count = 10 * count + *(*text)++ - '0';
    return count;
}

static bool take_byte(const char **text, char byte) {
    const bool is_next = **text == byte;
    *text += is_next;
    return is_next;
}

/* Hours with a sign, and perhaps minutes and seconds. */
static int take_duration(const char **text) {
    const int sign = !take_byte(text, '+') && take_byte(text, '-') ? -1 : 1;
    int seconds = HOUR_SECONDS * take_count(text);
    for (int unit = 60; unit > 0 && take_byte(text, ':'); unit /= 60)
        seconds += unit * take_count(text);
    return sign * seconds;
}

/* EST, or <-03>. */
static void skip_abbreviation(const char **text) {
    *text += **text == '<' ? strcspn(*text, ">") : strcspn(*text, "+-,0123456789\n");
    take_byte(text, '>');
}

static bool take_change(const char **text, yearly_change *change) {
    if (!take_byte(text, ',') || !take_byte(text, 'M'))
        return false;
    change->month = take_count(text);
    change->week = take_byte(text, '.') ? take_count(text) : 0;
    change->weekday = take_byte(text, '.') ? take_count(text) : 0;
    change->seconds = take_byte(text, '/') ? take_duration(text) : 2 * HOUR_SECONDS;
    return change->month >= 1 && change->month <= 12;
}

/* "EST5EDT,M3.2.0,M11.1.0", in which offsets count westwards. */
static bool read_rule(const char *text, time_zone *zone) {
    skip_abbreviation(&text);
    zone->standard = zone->summer = -take_duration(&text);
    if (*text == '\n')
        return true;
    skip_abbreviation(&text);
    zone->summer = *text == ',' ? zone->standard + HOUR_SECONDS : -take_duration(&text);
    return take_change(&text, &zone->summer_begins) && take_change(&text, &zone->summer_ends);
}

static int64_t instant_of_change(yearly_change change, int year, int offset_before) {
    enum { THURSDAY = 4 }; /* as 1 January 1970 was */
    const int64_t first = days_since_1970((date){year, change.month, .day = 1});
    const int64_t next = days_since_1970((date){year + change.month / 12, change.month % 12 + 1, .day = 1});
    int64_t day = first + ((change.weekday - THURSDAY - first) % 7 + 7) % 7 + 7 * (change.week - 1);
    day -= day >= next ? 7 : 0;
    return day * DAY_SECONDS + change.seconds - offset_before;
}

static int offset_by_rule(const time_zone *zone, int64_t instant) {
    if (zone->summer == zone->standard)
        return zone->standard;
    const int year = date_after_1970(instant / DAY_SECONDS).year;
    const int64_t begins = instant_of_change(zone->summer_begins, year, zone->standard),
                  ends = instant_of_change(zone->summer_ends, year, zone->summer);
    const bool is_between = (instant >= begins) != (instant >= ends);
    return is_between == (begins < ends) ? zone->summer : zone->standard; /* southern summers span New Year */
}

/* ---- The file ---- */

static uint64_t big_endian(const char *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (unsigned char)bytes[i];
    return value;
}

/* The counts in a header, in its order. */
enum { UT_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, TRANSITIONS, TYPES, NAME_BYTES };

static size_t count_in(const char *header, int which) {
    return big_endian(header + 20 + 4 * which, 4);
}

/* Moves past a header and its table. False if the file has no more than those. */
static bool skip_table(span *file, size_t instant_bytes) {
    const char *header = file->at;
    if (file->length < HEADER_BYTES || memcmp(header, "TZif", 4) != 0)
        return false;
    const size_t size = HEADER_BYTES + count_in(header, TRANSITIONS) * (instant_bytes + 1) +
                        count_in(header, TYPES) * TYPE_BYTES + count_in(header, NAME_BYTES) +
                        count_in(header, LEAP_SECONDS) * (instant_bytes + 4) +
                        count_in(header, STANDARD_FLAGS) + count_in(header, UT_FLAGS);
    if (size >= file->length)
        return false;
    *file = span_after(*file, size);
    return true;
}

/* The instants come first, then a byte for each that names its type, and then the types, each of which begins
 * with its offset. The first type holds before the first instant. */
static bool read_transitions(region **memory, const char *header, time_zone *zone) {
    const size_t count = count_in(header, TRANSITIONS);
    const char *instants = header + HEADER_BYTES, *choices = instants + 8 * count, *types = choices + count;
    zone->transitions = region_alloc(memory, count + 1, sizeof *zone->transitions);
    for (size_t i = 0; zone->transitions && i <= count; i++) {
        const size_t type = i == 0 ? 0 : (unsigned char)choices[i - 1];
        if (type >= count_in(header, TYPES))
            return false;
        zone->transitions[zone->count++] =
            (transition){i == 0 ? INT64_MIN : (int64_t)big_endian(instants + 8 * (i - 1), 8),
                         (int32_t)big_endian(types + TYPE_BYTES * type, 4)};
    }
    return zone->transitions;
}

/* A NUL follows the file's bytes. */
static bool read_zone(region **memory, span file, time_zone *zone) {
    if (!skip_table(&file, 4))
        return false;
    const char *header = file.at;
    if (!skip_table(&file, 8) || !read_transitions(memory, header, zone))
        return false;
    zone->standard = zone->summer = zone->transitions[zone->count - 1].offset;
    return take_prefix(&file, "\n\n") || read_rule(file.at + 1, zone);
}

static bool load_from_database(region **memory, const char *name, time_zone *zone) {
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
    FILE *file = strstr(name, "..") ? NULL : fopen(path, "rbe"); /* the name comes from a data file */
    if (!file)
        return false;
    char *bytes = calloc(LARGEST_FILE + 1, 1);
    const bool is_read = bytes && read_zone(memory, (span){bytes, fread(bytes, 1, LARGEST_FILE, file)}, zone);
    free(bytes);
    fclose(file);
    return is_read;
}

const time_zone *load_time_zone(region **memory, const char *name) {
    time_zone *zone = region_alloc(memory, 1, sizeof *zone);
    span rest = span_of(name);
    if (zone && take_utc_offset(&rest, &zone->standard) && rest.length == 0) {
        zone->summer = zone->standard;
        return zone;
    }
    return zone && load_from_database(memory, name, zone) ? zone : NULL;
}

int utc_offset(const time_zone *zone, int64_t instant) {
    if (zone->count == 0 || instant >= zone->transitions[zone->count - 1].instant)
        return offset_by_rule(zone, instant);
    size_t before = 0;
    for (size_t after = zone->count - 1; after - before > 1;) {
        const size_t middle = (before + after) / 2;
        *(zone->transitions[middle].instant <= instant ? &before : &after) = middle;
    }
    return zone->transitions[before].offset;
}
