/* fixest's shorthands for several columns and several models. They are rewritten as text before the formula
 * is parsed, so that each model has a formula that could be typed by itself.
 *
 *   range = name ".[" [","] values "]" | ("l" | "f" | "d") "(" expression "," values ")"
 *   steps = ("sw" | "sw0" | "csw" | "csw0" | "mvsw" | "c") "(" argument {"," argument} ")"
 *
 * Ranges go first: x.[1:3] becomes x1 + x2 + x3, and x.[,1:3] becomes x1, x2, x3. Among the outcomes, y.[1:2]
 * and f(y, 0:1) become a c() of their members. Then each call of steps offers its choices of arguments, and
 * there is one formula for every combination of choices, the leftmost call varying slowest. */
#include "formula/grammar.h"

#include <string.h>

/* ---- Ranges ---- */

/* The tokens from `first` to before `end` give, for each value, the text before `stem_end`, the value and
 * `tail`. */
typedef struct {
    const token *first, *end;
    int stem_end;
    value_list values;
    const char *tail;
    bool has_commas;
} range_site;

typedef struct {
    parser *in;
    char *text;
    size_t length;
} rewriting;

void require_outside_product(parser *in, const token *first, const token *end) {
    if (is_product_sign(first - 1) || is_product_sign(end) || is_symbol(first - 1, "-") ||
        is_symbol(first - 1, "^") || is_symbol(end, "^") || is_symbol(end, "["))
        fail_at(in, first->offset,
                "put this list in brackets: fixest would apply the sign beside it to one column alone");
}

static bool read_numbered_columns(parser *in, const token *at, range_site *site) {
    if (at->kind != TOKEN_NAME || at->text[at->length - 1] != '.' || !is_symbol(at + 1, "[") ||
        at[1].offset != at->offset + at->length)
        return false;
    in->next = at + 2;
    const bool has_commas = accept_symbol(in, ",");
    if (in->next->kind != TOKEN_NUMBER && !is_call(in->next, "c"))
        return false; /* a slope of an effect whose name ends in a dot */
    const value_list values = parse_values(in);
    expect_symbol(in, "]");
    *site = (range_site){at, in->next, at[1].offset - 1, values, "", has_commas};
    return true;
}

static bool read_shifted_outcomes(parser *in, const token *at, range_site *site) {
    if (!is_shift_call(at))
        return false;
    in->next = find_at_top(at + 2, ",");
    if (!accept_symbol(in, ","))
        return false;
    skip_lag_name(in);
    if (!is_call(in->next, "c") && !is_symbol(find_at_top(in->next, ":"), ":"))
        return false;
    const int stem_end = in->next->offset;
    const value_list values = parse_values(in);
    expect_symbol(in, ")");
    *site = (range_site){at, in->next, stem_end, values, ")", true};
    return true;
}

static void write_bytes(rewriting *out, const char *bytes, size_t count) {
    if (out->length + count > MAX_FORMULA_BYTES)
        fail_at(out->in, -1,
                "with its ranges written out, the formula is longer than %d bytes, which is the limit",
                MAX_FORMULA_BYTES);
    memcpy(out->text + out->length, bytes, count);
    out->length += count;
}

static void write_text(rewriting *out, const char *text) {
    write_bytes(out, text, strlen(text));
}

static void write_list(rewriting *out, const range_site *site, bool needs_call) {
    write_text(out, needs_call ? "c(" : "");
    for (int i = 0; i < site->values.count; i++) {
        write_text(out, i == 0 ? "" : site->has_commas ? ", " : " + ");
        write_bytes(out, out->in->text + site->first->offset, (size_t)(site->stem_end - site->first->offset));
        write_text(out, site->values.values[i]->text);
        write_text(out, site->tail);
    }
    write_text(out, needs_call ? ")" : "");
}

void expand_ranges(parser *in) {
    tokenize(in);
    const token *tokens = in->next, *tilde = find_at_top(tokens, "~");
    const bool lists_outcomes = is_call(tokens, "c") || is_call(tokens, "sw");
    rewriting out = {in, NULL, 0};
    int copied = 0;
    for (const token *at = tokens; at->kind != TOKEN_END; at++) {
        range_site site;
        if (!read_numbered_columns(in, at, &site) && !(at < tilde && read_shifted_outcomes(in, at, &site)))
            continue;
        if (at > tilde)
            require_outside_product(in, at, site.end);
        site.has_commas |= at < tilde;
        out.text = out.text ? out.text : scratch_memory(in, MAX_FORMULA_BYTES + 1, 1);
        write_bytes(&out, in->text + copied, (size_t)(at->offset - copied));
        write_list(&out, &site, at < tilde && !lists_outcomes);
        at = site.end - 1;
        copied = at->offset + at->length;
    }
    in->next = tokens;
    if (!out.text)
        return;
    write_text(&out, in->text + copied);
    in->text = KEPT_TEXT(in, "%s", out.text);
    tokenize(in);
}

/* ---- Steps ---- */

enum { MAX_SUBSET_TERMS = 13 }; /* 2^14 models are more than a formula may give */

typedef struct {
    const token *call, *close;
    const token **ends; /* of the arguments: each a comma, or `close` */
    size_t arguments, choices;
    enum { EACH, CUMULATIVE, SUBSETS } chooses;
    bool starts_empty;
} step_site;

static bool is_stepwise(const token *at) {
    return is_call(at, "sw") || is_call(at, "sw0") || is_call(at, "csw") || is_call(at, "csw0") ||
           is_call(at, "mvsw");
}

static step_site read_site(parser *in, const token *call) {
    step_site site = {.call = call, .close = find_at_top(call + 2, "")};
    site.chooses = is_call(call, "mvsw") ? SUBSETS : strncmp(call->text, "csw", 3) == 0 ? CUMULATIVE : EACH;
    site.starts_empty = site.chooses == SUBSETS || strchr(call->text, '0');
    site.ends = scratch_memory(in, (size_t)(site.close - call), sizeof(token *));
    const token *end = call + 1;
    do {
        in->next = end + 1;
        site.ends[site.arguments++] = end = find_at_top(in->next, ",");
        if (end == in->next)
            fail_expecting(in, "a term");
    } while (end != site.close);
    in->next = site.close;
    expect_symbol(in, ")");
    site.choices = site.chooses != SUBSETS              ? site.arguments + site.starts_empty
                   : site.arguments <= MAX_SUBSET_TERMS ? (size_t)1 << site.arguments
                                                        : MAX_MODELS_PER_FORMULA + 1;
    return site;
}

static size_t binomial(size_t n, size_t k) {
    size_t ways = k <= n;
    for (size_t i = 1; ways > 0 && i <= k; i++)
        ways = ways * (n - k + i) / i;
    return ways;
}

/* Subsets are numbered by size, and then in the dictionary's order: none, a, b, c, a + b, a + c, ... */
static bool is_in_subset(size_t arguments, size_t subset, size_t argument) {
    size_t size = 0;
    for (; subset >= binomial(arguments, size); size++)
        subset -= binomial(arguments, size);
    for (size_t i = 0;; i++) {
        const size_t with_it = size > 0 ? binomial(arguments - i - 1, size - 1) : 0;
        if (i == argument)
            return subset < with_it;
        if (subset < with_it)
            size--;
        else
            subset -= with_it;
    }
}

static bool is_chosen(const step_site *site, size_t choice, size_t argument) {
    if (site->chooses == SUBSETS)
        return is_in_subset(site->arguments, choice, argument);
    const size_t last = choice - site->starts_empty;
    return argument == last || (site->chooses == CUMULATIVE && argument < last);
}

static char *copy_tokens(const parser *in, char *out, const token *first, const token *end) {
    return mempcpy(out, in->text + first->offset, (size_t)(end[-1].offset + end[-1].length - first->offset));
}

static bool binds_tighter_than_sum(const token *neighbour) {
    return is_product_sign(neighbour) || is_symbol(neighbour, "-");
}

static const token *argument_start(const step_site *site, size_t argument) {
    return argument > 0 ? site->ends[argument - 1] + 1 : site->call + 2;
}

static char *write_choice(const parser *in, char *out, const step_site *site, size_t choice,
                          bool is_first_token) {
    int summands = 0; /* at least */
    for (size_t i = 0; i < site->arguments; i++)
        if (is_chosen(site, choice, i))
            summands += 1 + is_symbol(find_at_top(argument_start(site, i), ",+"), "+");
    const bool wraps = summands > 1 && ((!is_first_token && binds_tighter_than_sum(site->call - 1)) ||
                                        binds_tighter_than_sum(site->close + 1));
    char *const start = out = stpcpy(out, wraps ? "(" : "");
    for (size_t i = 0; i < site->arguments; i++)
        if (is_chosen(site, choice, i))
            out = copy_tokens(in, stpcpy(out, out > start ? " + " : ""), argument_start(site, i),
                              site->ends[i]);
    return stpcpy(out, wraps ? ")" : "");
}

static char *trim_end(const char *text, char *out) {
    while (out > text && (unsigned char)out[-1] <= ' ')
        out--;
    return out;
}

/* Nothing takes a neighbouring + with it, or the bar of a part that it leaves empty. Moves *copied past any
 * text that goes too. */
static char *write_nothing(const char *text, char *out, const step_site *site, int *copied) {
    const token *after = site->close + 1;
    char *end = trim_end(text, out);
    if (end > text && !binds_tighter_than_sum(after)) {
        if (end[-1] == '+' || (end[-1] == '|' && !is_symbol(after, "+")))
            return trim_end(text, end - 1);
        if (is_symbol(after, "+") && !strchr(":&*-", end[-1])) {
            *copied = after[1].offset;
            return out;
        }
    }
    return stpcpy(out, "1");
}

static const char *write_formula(parser *in, char *text, const step_site *sites, size_t site_count,
                                 const token *tokens, size_t number, size_t total) {
    char *out = text;
    int copied = 0;
    for (const step_site *site = sites; site < sites + site_count; site++) {
        total /= site->choices;
        const size_t choice = number / total % site->choices;
        out = mempcpy(out, in->text + copied, (size_t)(site->call->offset - copied));
        copied = site->close->offset + 1;
        out = site->starts_empty && choice == 0 ? write_nothing(text, out, site, &copied)
                                                : write_choice(in, out, site, choice, site->call == tokens);
    }
    stpcpy(out, in->text + copied);
    return KEPT_TEXT(in, "%s", text);
}

const char **expand_steps(parser *in, size_t *count) {
    const token *tokens = in->next, *tilde = find_at_top(tokens, "~");
    const size_t length = strlen(in->text);
    step_site *sites = scratch_memory(in, length / 4 + 1, sizeof *sites);
    size_t site_count = 0;
    *count = 1;
    for (const token *at = tokens; at->kind != TOKEN_END; at++) {
        const bool lists_outcomes =
            at < tilde && is_call(at, "c") && (at == tokens || !is_symbol(at - 1, "%in%"));
        if (!is_stepwise(at) && !lists_outcomes)
            continue;
        const step_site *site = &sites[site_count];
        sites[site_count++] = read_site(in, at);
        *count *= site->choices;
        if (*count > MAX_MODELS_PER_FORMULA || *count * length > MAX_EXPANDED_BYTES)
            fail_at(in, at->offset,
                    "this makes more than %d models or %d MiB of formulas, which are the limits",
                    MAX_MODELS_PER_FORMULA, MAX_EXPANDED_BYTES >> 20);
        at = site->close;
    }
    const char **formulas = kept_memory(in, *count, sizeof *formulas);
    char *text = scratch_memory(in, 2 * length + 1, 1);
    for (size_t number = 0; number < *count; number++)
        formulas[number] = write_formula(in, text, sites, site_count, tokens, number, *count);
    return formulas;
}
