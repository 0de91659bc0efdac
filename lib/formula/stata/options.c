/* The options of a Stata line:
 *
 *   options = {name ["(" contents ["," options] ")"]}
 *
 * Each is obeyed, or ignored because it cannot change the results, or else refused: an unknown option is
 * never passed over, as the numbers might then differ from Stata's. */
#include "base/numbers.h"
#include "base/option.h"
#include "base/settings.h"
#include "base/text/number.h"
#include "base/text/unicode.h"
#include "formula/stata/reader.h"

/* Capitals are the shortest abbreviation. These steer only printing or the solver. */
static const char *const IGNORED[] = {"NOHEader",     "NOTABle",      "NOFOOTnote",  "NOFOoter",
                                      "NOOUTput",     "NOOMITted",    "OMITted",     "NOEMPTYcells",
                                      "EMPTYcells",   "VSQUISH",      "BASElevels",  "ALLBASElevels",
                                      "NOBASElevels", "NOFVLABel",    "FVWRAP",      "FVWRAPON",
                                      "CFORMAT",      "PFORMAT",      "SFORMAT",     "NOLSTRETCH",
                                      "NOCI",         "NOPValues",    "COEFLegend",  "Beta",
                                      "DIFficult",    "NOCNSReport",  "NRTOLerance", "LTOLerance",
                                      "PLus",         "NONEST",       "NOLOg",       "LOg",
                                      "NOWARN",       "Verbose",      "TIMEit",      "CONStant",
                                      "FFIRST",       "RF",           "NOID",        "NOSAMPle",
                                      "TOLerance",    "ITOLerance",   "ITERate",     "MAXITerations",
                                      "TECHnique",    "ACCELeration", "TRAnsform",   "PREConditioner",
                                      "PRUNE",        "NOPRUNE",      "POOLsize",    "COMPACT",
                                      "PARallel",     "FASTREGress",  "FAST",        "GUESS"};

/* An option, and the one of fereg's that does its work. The lists end with an empty row. */
typedef struct {
    const char *name, *instead;
} counterpart;

/* These only keep variables or estimates for later commands, so they are ignored too. */
static const counterpart SAVING[] = {
    {"RESiduals", "--save-rows"},      {"D", "--save-effects"},        {"SAVEFE", "--save-effects"},
    {"SAVEFIRST", "--first-stage"},    {"SAVERF", "--first-stage"},    {"SAVEFPrefix", "--first-stage"},
    {"SAVERFPrefix", "--first-stage"}, {"GROUPVar", "--save-effects"}, {0}};

static const counterpart REFUSED[] = {
    {"DOFadjustments", "--dof"},
    {"SEParation", "--separation"},
    {"ENDOGtest", "--iv-tests"},
    {"JACKknife", "--jackknife"},
    {"BOOTstrap", "--bootstrap"},
    {"DKRAAY", "--vcov driscoll-kraay:LAG, with LAG one less than the bandwidth"},
    {"BW", "--vcov newey-west:LAG, with LAG one less than the bandwidth"},
    {0}};

/* NULL if there is none. */
static const char *counterpart_of(span name, const counterpart *list) {
    while (list->name && !abbreviates(name, list->name))
        list++;
    return list->instead;
}

static _Noreturn void refuse(stata_reader *line, span name) {
    const char *instead = counterpart_of(name, REFUSED);
    if (name.length == 0)
        FAIL_AT(line, name.at, "expected an option");
    if (instead)
        FAIL_AT(line, name.at, "%s is not supported in this line; see %s", excerpt_of(name).text, instead);
    FAIL_AT(line, name.at, "%s is not supported, and to ignore it might change the results",
            excerpt_of(name).text);
}

static bool is_ignored(span name) {
    for (size_t i = 0; i < COUNT_OF(IGNORED); i++)
        if (abbreviates(name, IGNORED[i]))
            return true;
    return false;
}

static void note_saving(stata_reader *line, span what, const char *instead) {
    ADD_NOTE(line->in, line->draft, FEREG_NOTE,
             "%.*s is ignored: it only saves results for later commands; see %s", (int)what.length, what.at,
             instead);
}

static void ignore_or_refuse(stata_reader *line, span name) {
    if (counterpart_of(name, SAVING))
        note_saving(line, name, counterpart_of(name, SAVING));
    else if (is_ignored(name))
        ADD_NOTE(line->in, line->draft, FEREG_NOTE,
                 "%.*s is ignored: it steers only Stata's printing or solver", (int)name.length, name.at);
    else
        refuse(line, name);
}

void imply_option(stata_reader *line, const char *name, const char *text) {
    model_options *options = &line->draft->options;
    if (has_option(options, name))
        return;
    const char **texts = kept_memory(line->in, 1, sizeof *texts);
    given_option *added = kept_memory(line->in, 1, sizeof *added);
    *texts = text;
    *added = (given_option){name, {texts, 1}, .earlier = options->given};
    options->given = added;
}

/* ---- Standard errors ---- */

typedef struct {
    fereg_vcov vcov;
    const char *cluster;
    int bandwidth; /* of Driscoll and Kraay's errors; 0 for the default */
} asked_errors;

/* As --cluster would have them. */
static const char *parse_clusters(stata_reader *line) {
    const char *first = line->at, *text = NULL;
    const term_list ways = parse_groups(line);
    for (int i = 0; i < ways.count && i <= MAX_CLUSTERS; i++) {
        for (int j = 0; j < ways.terms[i].count; j++) {
            const term_part *part = ways.terms[i].parts[j];
            if (part->kind != PART_EFFECT)
                FAIL_AT(line, first, "clusters have no slopes");
            text = KEPT_TEXT(line->in, strpbrk(part->name, ",^~") ? "%s%s`%s`" : "%s%s%s", text ? text : "",
                             !text   ? ""
                             : j > 0 ? "^"
                                     : ",",
                             part->name);
        }
    }
    if (!text)
        FAIL_AT(line, first, "expected the variables of the clusters");
    return text;
}

static int take_bandwidth(stata_reader *line) {
    const span digits = take_word(line);
    double bandwidth = 0;
    if (digits.length > 0 &&
        !(parse_number(digits, '.', &bandwidth) && bandwidth >= 1 && bandwidth <= MAX_LAG + 1))
        FAIL_AT(line, digits.at, "expected a bandwidth from 1 to %d", MAX_LAG + 1);
    return (int)bandwidth;
}

/* `name` is an option's, or the first word in vce(). FEREG_VCOV_DEFAULT if it is no kind of errors. */
static fereg_vcov kind_of_errors(const stata_reader *line, span name) {
    if (abbreviates(name, "UNadjusted") || abbreviates(name, "OLS") || abbreviates(name, "OIM") ||
        abbreviates(name, "CONVENTIONAL"))
        return FEREG_VCOV_IID;
    if (abbreviates(name, "DKRAAY") && has_trait(line, TAKES_DKRAAY))
        return FEREG_VCOV_DRISCOLL_KRAAY;
    if (abbreviates(name, "HC2") || abbreviates(name, "HC3"))
        return abbreviates(name, "HC2") ? FEREG_VCOV_HC2 : FEREG_VCOV_HC3;
    return abbreviates(name, "CLuster")  ? FEREG_VCOV_CLUSTER
           : abbreviates(name, "Robust") ? FEREG_VCOV_ROBUST
                                         : FEREG_VCOV_DEFAULT;
}

/* With clusters, which xtreg's panels always are, Stata means other estimators by these names. */
static void check_leverage(stata_reader *line, span name) {
    if (has_more(line) || has_trait(line, ABSORBS_PANELS))
        FAIL_AT(line, name.at,
                "hc2 and hc3 take no clusters, and so no panels of xtreg; use vce(cluster), or areg for "
                "errors that are not clustered");
}

/* Only robust and cluster() go together. Gives false if `name` is no kind of errors. */
static bool take_errors(stata_reader *line, span name, asked_errors *errors) {
    const fereg_vcov kind = kind_of_errors(line, name), earlier = errors->vcov;
    if (!kind)
        return false;
    const bool adds_clusters = kind == FEREG_VCOV_CLUSTER && earlier == FEREG_VCOV_ROBUST;
    const bool adds_nothing = kind == FEREG_VCOV_ROBUST && (earlier == kind || earlier == FEREG_VCOV_CLUSTER);
    if (earlier && !adds_clusters && !adds_nothing)
        FAIL_AT(line, name.at, "the line asks for two kinds of standard errors");
    if (uses_leverage(kind))
        check_leverage(line, name);
    if (kind == FEREG_VCOV_CLUSTER)
        errors->cluster = parse_clusters(line);
    if (kind == FEREG_VCOV_DRISCOLL_KRAAY)
        errors->bandwidth = take_bandwidth(line);
    errors->vcov = adds_nothing ? earlier : kind;
    return true;
}

static void set_errors(stata_reader *line, asked_errors errors) {
    model_options *options = &line->draft->options;
    if (!errors.vcov)
        return;
    if (options->vcov || options->cluster)
        ADD_NOTE(line->in, line->draft, FEREG_WARNING,
                 "the line has standard errors of its own, so --vcov and --cluster do not apply to it");
    options->vcov = errors.vcov;
    options->cluster = errors.cluster;
    options->has_lag = errors.bandwidth > 0;
    options->lag = errors.bandwidth - options->has_lag;
}

/* ---- The others ---- */

/* absorb(a b, savefe) and vce(cluster a, bw(2)) have options of their own. */
static span without_suboptions(stata_reader *line) {
    stata_reader after = *line;
    line->end = after.at = find_outside(line, ",");
    for (accept_text(&after, ","); has_more(&after);)
        ignore_or_refuse(line, take_word(&after));
    return span_between(line->at, line->end);
}

static span required_text(stata_reader *line, span name, span earlier) {
    if (!has_more(line) || earlier.length > 0)
        FAIL_AT(line, name.at, "expected this option once, with variables in its brackets");
    const span text = without_suboptions(line);
    line->at = line->end;
    return text;
}

static void take_level(stata_reader *line) {
    const char *first = has_more(line) ? line->at : line->end;
    line->at = find_outside(line, " ");
    double *level = &line->draft->options.level;
    if (!parse_number(span_between(first, line->at), '.', level) || *level < 1 || *level >= 100)
        FAIL_AT(line, first, "expected a percentage such as 95");
}

/* These three are given what the option's brackets hold as the part that is left, and give false if it is
 * none of theirs. */
static bool take_terms(stata_reader *line, span name, stata_options *found) {
    const fereg_family family = line->command->family;
    if (abbreviates(name, "Absorb") ? has_trait(line, TAKES_ABSORB)
                                    : abbreviates(name, "I") && has_trait(line, ABSORBS_PANELS)) {
        found->absorb = required_text(line, name, found->absorb);
        if (memchr(found->absorb.at, '=', found->absorb.length))
            note_saving(line, span_of("a name in absorb()"), "--save-effects");
        return true;
    }
    const bool is_exposure = abbreviates(name, "Exposure") && family == FEREG_POISSON;
    if (!is_exposure && !(abbreviates(name, "OFFset") && family != FEREG_GAUSSIAN))
        return false;
    found->offset = required_text(line, name, found->offset);
    found->offset_is_exposure = is_exposure;
    return true;
}

static bool take_setting(stata_reader *line, span name, stata_options *found) {
    if (abbreviates(name, "KEEPSINgletons")) {
        line->draft->options.keep_singletons = true;
    } else if (abbreviates(name, "Level")) {
        take_level(line);
    } else if (abbreviates(name, "NOConstant") && !has_trait(line, ABSORBS_PANELS)) {
        found->drops_constant = true;
    } else if (abbreviates(name, "SMall")) {
        found->is_small_sample = true;
    } else if (abbreviates(name, "FE") && has_trait(line, ABSORBS_PANELS)) {
        found->is_within = true;
    } else if (abbreviates(name, "FIRST")) {
        imply_option(line, "first-stage", "");
    } else if (abbreviates(name, "EForm") || abbreviates(name, "IRr") || abbreviates(name, "OR")) {
        imply_option(line, "exponentiate", "");
        line->at = line->end; /* eform() holds a heading */
    } else {
        return abbreviates(name, "NOAbsorb");
    }
    return true;
}

static bool take_vce(stata_reader *line, span name, asked_errors *errors) {
    if (!abbreviates(name, "VCE"))
        return take_errors(line, name, errors);
    const span kind = take_word(line);
    without_suboptions(line);
    if (!take_errors(line, kind, errors))
        refuse(line, kind);
    return true;
}

stata_options parse_stata_options(stata_reader *line) {
    stata_options found = {0};
    asked_errors errors = {0};
    while (has_more(line)) {
        const span name = take_word(line);
        const bool has_brackets = has_more(line) && *line->at == '(';
        const span after = enter_part(line, has_brackets ? take_brackets(line) : (span){line->at, 0});
        if (take_terms(line, name, &found) || take_setting(line, name, &found) ||
            take_vce(line, name, &errors))
            expect_end(line, "nothing more in this option");
        else
            ignore_or_refuse(line, name);
        enter_part(line, after);
    }
    set_errors(line, errors);
    found.has_dkraay = errors.vcov == FEREG_VCOV_DRISCOLL_KRAAY;
    return found;
}
