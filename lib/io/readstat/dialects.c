#include "io/readstat/dialects.h"

#include "io/stata/conventions.h"

#include <fnmatch.h>
#include <stdio.h>

/* `pattern` is an extended glob. The whole name must match, but for its width and decimals, since users give
 * formats of their own such names as YEARFMT. */
static bool is_named(span format, const char *pattern) {
    while (format.length > 0 && strchr("0123456789.", format.at[format.length - 1]))
        format.length--;
    char name[40];
    snprintf(name, sizeof name, "%.*s", (int)format.length, format.at);
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* A format may show only a part of a date, as MONNAME does. ???DF is a language's form of EURDF. Times of day
 * and durations stay numbers. */
static time_scale sas_time_scale(span format) {
    if (is_named(format, "@(DATETIME|DATEAMPM|MDYAMPM|DT@(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)|NLDATM*|???DFDT|"
                         "@([BE]|IS)8601@(D[NTXZ]|LX)|JDATET*|JNENGOT*)"))
        return (time_scale){IN_SECONDS, .epoch = SINCE_1960};
    if (is_named(format, "@(DATE|DAY|DOWNAME|MONNAME|MONTH|MONYY|QTR|QTRR|YEAR|YYMON|WEEKDAY|WEEKDAT[EX]|"
                         "WORDDAT[EX]|?(YY)WEEK[UVW]|@(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ|YYQR)?([BCDNPS])|"
                         "JULDAY|JULIAN|PDJUL[GI]|HDATE|HEBDATE|MINGUO|?(J)NENGO|JDATE*|NLDATE*|"
                         "???DF@(DD|DE|DN|DWN|MN|MY|WDX|WKX)|@([BE]|IS)8601DA)"))
        return (time_scale){IN_DAYS, .epoch = SINCE_1960};
    return (time_scale){0};
}

static time_scale spss_time_scale(span format) {
    return is_named(format, "@(?([AEJS])DATE|DATETIME|QYR|MOYR|WKYR|YMDHMS)")
               ? (time_scale){IN_SECONDS, .epoch = SINCE_1582}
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
        {"Stata", is_old_stata, readstat_parse_dta, stata_time_scale},
        {"SAS", is_sas, readstat_parse_sas7bdat, sas_time_scale},
        {"SAS transport", is_sas_transport, readstat_parse_xport, sas_time_scale},
        {"SPSS", is_spss, readstat_parse_sav, spss_time_scale}};
    for (size_t i = 0; i < COUNT_OF(DIALECTS); i++)
        if (DIALECTS[i].recognises(head))
            return &DIALECTS[i];
    return NULL;
}
