/* How each of ReadStat's formats begins, and which of its display formats mean dates. */
#include "io/readstat/parser.h"
#include "io/stata/conventions.h"

#include <strings.h>

/* `words` are separated by spaces. */
static bool begins_with_one_of(span text, const char *words) {
    for (size_t length = 0; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length <= text.length && strncasecmp(text.at, words, length) == 0)
            return true;
    }
    return false;
}

static time_scale sas_time_scale(span format) {
    if (begins_with_one_of(format, "DATETIME DATEAMPM DTDATE DTMONYY DTYYQC MDYAMPM NLDATM EURDFDT E8601DT "
                                   "E8601DZ E8601DN B8601DT B8601DZ B8601DN IS8601DT IS8601DZ IS8601DN"))
        return (time_scale){IN_SECONDS, SINCE_1960};
    if (begins_with_one_of(format,
                           "DATE YYMM MMDDYY DDMMYY MMYY MONYY YYMON YYQ WEEKDAT WORDDAT JULIAN NLDATE "
                           "EURDFDD EURDFDE EURDFMY E8601DA B8601DA IS8601DA"))
        return (time_scale){IN_DAYS, SINCE_1960};
    return (time_scale){0};
}

static time_scale spss_time_scale(span format) {
    return begins_with_one_of(format, "DATE ADATE EDATE JDATE SDATE QYR MOYR WKYR YMDHMS")
               ? (time_scale){IN_SECONDS, SINCE_1582}
               : (time_scale){0};
}

static bool is_old_stata(span head) {
    const int version = untagged_stata_version(head);
    return version > 0 && version < 113;
}

static bool is_sas(span head) {
    return head.length >= 16 && memcmp(head.at, "\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60", 16) == 0;
}

static bool is_sas_transport(span head) {
    return take_prefix(&head, "HEADER RECORD*******LIB");
}

static bool is_spss(span head) {
    return (take_prefix(&head, "$FL2") || take_prefix(&head, "$FL3")) && has_nul(head);
}

const readstat_dialect *find_readstat_dialect(span head) {
    static const readstat_dialect DIALECTS[] = {
        {"Stata", is_old_stata, readstat_parse_dta, stata_time_scale, false},
        {"SAS", is_sas, readstat_parse_sas7bdat, sas_time_scale, true},
        {"SAS transport", is_sas_transport, readstat_parse_xport, sas_time_scale, false},
        {"SPSS", is_spss, readstat_parse_sav, spss_time_scale, true}};
    for (size_t i = 0; i < COUNT_OF(DIALECTS); i++)
        if (DIALECTS[i].recognises(head))
            return &DIALECTS[i];
    return NULL;
}
