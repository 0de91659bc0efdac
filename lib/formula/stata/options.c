/* The options of a Stata line:
 *
 *   options = {name ["(" contents ["," options] ")"]}
 *
 * Each is obeyed, or ignored because it cannot change the results, or else refused: an unknown option is
 * never passed over, as the numbers might then differ from Stata's. */
#include "base/numbers.h"
#include "base/text/number.h"
#include "formula/stata/reader.h"

/* Capitals are the shortest abbreviation. These steer only printing or the solver. */
static const char *const IGNORED[] = {"NOHEader",     "NOTABle",      "NOFOOTnote", "NOFOoter",
                                      "NOOUTput",     "NOOMITted",    "OMITted",    "NOEMPTYcells",
                                      "EMPTYcells",   "VSQUISH",      "BASElevels", "ALLBASElevels",
                                      "NOBASElevels", "NOFVLABel",    "FVWRAP",     "FVWRAPON",
                                      "CFORMAT",      "PFORMAT",      "SFORMAT",    "NOLSTRETCH",
                                      "NOCI",         "NOPValues",    "COEFLegend", "EFORM",
                                      "IRr",          "NOLOg",        "LOg",        "NOWARN",
                                      "Verbose",      "TIMEit",       "CONStant",   "FIRST",
                                      "FFIRST",       "RF",           "NOID",       "NOSAMPle",
                                      "TOLerance",    "ITOLerance",   "ITERate",    "MAXITerations",
                                      "TECHnique",    "ACCELeration", "TRAnsform",  "PREConditioner",
                                      "PRUNE",        "NOPRUNE",      "POOLsize",   "COMPACT",
                                      "PARallel",     "FASTREGress",  "FAST",       "GUESS"};

static const struct {
    const char *name, *instead;
} ELSEWHERE[] = {{"RESiduals", "--save-rows"},
                 {"D", "--save-effects"},
                 {"SAVEFE", "--save-effects"},
                 {"DOFadjustments", "--dof"},
                 {"SEParation", "--separation"},
                 {"SAVEFIRST", "--first-stage"},
                 {"SAVERF", "--first-stage"},
                 {"ENDOGtest", "--iv-tests"},
                 {"DKRAAY", "--vcov driscoll-kraay:LAG, with LAG one less than the bandwidth"},
                 {"BW", "--vcov newey-west:LAG, with LAG one less than the bandwidth"}};

static _Noreturn void refuse(stata_reader *line, span name) {
    const int length = (int)smaller((int64_t)name.length, 60);
    if (length == 0)
        FAIL_AT(line, name.at, "expected an option");
    for (size_t i = 0; i < COUNT_OF(ELSEWHERE); i++)
        if (abbreviates(name, ELSEWHERE[i].name))
            FAIL_AT(line, name.at, "%.*s is not supported in a Stata line; see %s", length, name.at,
                    ELSEWHERE[i].instead);
    FAIL_AT(line, name.at, "%.*s is not supported, and to ignore it might change the results", length,
            name.at);
}

/* ---- Standard errors ---- */

typedef struct {
    fereg_vcov vcov;
    const char *cluster;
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

/* `kind` is an option's name, or the first word in vce(). Gives false if it is no kind of errors. */
static bool take_errors(stata_reader *line, span kind, asked_errors *errors) {
    const bool is_iid = abbreviates(kind, "UNadjusted") || abbreviates(kind, "OLS");
    const bool is_clustered = abbreviates(kind, "CLuster");
    if (!is_iid && !is_clustered && !abbreviates(kind, "Robust"))
        return false;
    if ((errors->vcov && is_iid != (errors->vcov == FEREG_VCOV_IID)) || (is_clustered && errors->cluster))
        FAIL_AT(line, kind.at, "the line asks for two kinds of standard errors");
    if (is_clustered)
        errors->cluster = parse_clusters(line);
    errors->vcov = errors->cluster ? FEREG_VCOV_CLUSTER : is_iid ? FEREG_VCOV_IID : FEREG_VCOV_ROBUST;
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
    options->has_lag = false;
}

/* ---- The others ---- */

/* absorb(a b, savefe) and vce(cluster a, bw(2)) have options of their own, and absorb(A=a) saves. */
static span without_suboptions(stata_reader *line) {
    const char *sign = find_outside(line, ",=");
    if (sign < line->end && *sign == '=')
        FAIL_AT(line, sign, "effects are not saved under a name; see --save-effects");
    const span before = span_between(line->at, sign);
    stata_reader after = *line;
    after.at = sign;
    if (accept_text(&after, ",") && has_more(&after))
        refuse(line, take_word(&after));
    line->end = sign;
    return before;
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
    if (!parse_number(span_between(first, line->at), '.', &line->draft->options.level))
        FAIL_AT(line, first, "expected a percentage");
}

static bool is_ignored(span name) {
    for (size_t i = 0; i < COUNT_OF(IGNORED); i++)
        if (abbreviates(name, IGNORED[i]))
            return true;
    return false;
}

/* The part that is left is what the option's brackets hold. Gives false if it is none of those obeyed. */
static bool obey(stata_reader *line, span name, stata_options *found, asked_errors *errors) {
    if (abbreviates(name, "Absorb")) {
        found->absorb = required_text(line, name, found->absorb);
    } else if (line->command == PPMLHDFE && (abbreviates(name, "OFFset") || abbreviates(name, "EXPosure"))) {
        found->offset = required_text(line, name, found->offset);
        found->offset_is_exposure = *name.at == 'e';
    } else if (abbreviates(name, "VCE")) {
        const span kind = take_word(line);
        without_suboptions(line);
        if (!take_errors(line, kind, errors))
            refuse(line, kind);
    } else if (abbreviates(name, "KEEPSINgletons")) {
        line->draft->options.keep_singletons = true;
    } else if (abbreviates(name, "Level")) {
        take_level(line);
    } else if (abbreviates(name, "NOConstant")) {
        found->drops_constant = true;
    } else if (abbreviates(name, "SMall")) {
        found->is_small_sample = true;
    } else {
        return abbreviates(name, "NOAbsorb") || take_errors(line, name, errors);
    }
    return true;
}

stata_options parse_stata_options(stata_reader *line) {
    stata_options found = {0};
    asked_errors errors = {0};
    while (has_more(line)) {
        const span name = take_word(line);
        const bool has_brackets = has_more(line) && *line->at == '(';
        const span after = enter_part(line, has_brackets ? take_brackets(line) : (span){line->at, 0});
        if (obey(line, name, &found, &errors))
            expect_end(line, "nothing more in this option");
        else if (is_ignored(name))
            ADD_NOTE(line->in, line->draft, FEREG_NOTE,
                     "%.*s is ignored: it steers only Stata's printing or solver", (int)name.length, name.at);
        else
            refuse(line, name);
        enter_part(line, after);
    }
    set_errors(line, errors);
    return found;
}
