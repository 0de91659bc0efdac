/* Ranges that stand for several columns or outcomes, rewritten as text, as fixest does: x.[1:3] is
 * x1 + x2 + x3, x.[,1:3] is x1, x2, x3, and among the outcomes y.[1:2] and f(y, 0:1) go into c(). */
#include "formula/grammar.h"

#include <string.h>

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

bool is_product_sign(const token *at) {
    return at->kind == TOKEN_SYMBOL && strchr(":&*/", *at->text);
}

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
    if (!is_call(at, "l") && !is_call(at, "f") && !is_call(at, "d"))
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
