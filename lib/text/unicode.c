#include "text/unicode.h"

#include "base/numbers.h"

#include <uchar.h>

char *write_utf8(char *out, uint32_t character) {
    static const unsigned char LEADS[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(LEADS[more] | character >> (6 * more));
    while (more-- > 0)
        *out++ = (char)(0x80 | ((character >> (6 * more)) & 0x3f));
    return out;
}

/* The length of the well-formed sequence of several bytes that begins the text, or 0. */
static size_t decode_sequence(span text, uint32_t *character) {
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text.at[0];
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > text.length)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text.at[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (uint32_t)(text.at[i] & 0x3f);
    }
    if (value < LEAST[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

uint32_t take_character(span *text) {
    static const char16_t WINDOWS_1252[] = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
    uint32_t character = (unsigned char)text->at[0];
    size_t length = character < 0x80 ? 1 : decode_sequence(*text, &character);
    if (length == 0 && character < 0xa0)
        character = WINDOWS_1252[character - 0x80];
    *text = span_after(*text, length > 0 ? length : 1);
    return character;
}

/* Unicode's canonical compositions for European alphabets, Vietnamese and kana: each letter is followed by
 * what it becomes under the mark. */
static const struct {
    char16_t mark;
    const char16_t *pairs;
} COMPOSITIONS[] = {
    {0x0300, u"AÀEÈIÌOÒUÙaàeèiìoòuùЕЀИЍеѐиѝÂẦâầĂẰăằÊỀêềÔỒôồƠỜơờƯỪưừYỲyỳ"},
    {0x0301, u"AÁEÉIÍOÓUÚYÝaáeéiíoóuúyýCĆcćLĹlĺNŃnńRŔrŕSŚsśZŹzźΑΆΕΈΗΉΙΊΟΌΥΎΩΏϊΐαάεέηήιίϋΰοόυύωώГЃКЌгѓкќ"
             u"ÂẤâấĂẮăắÊẾêếÔỐôốƠỚơớƯỨưứ"},
    {0x0302, u"AÂEÊIÎOÔUÛaâeêiîoôuûCĈcĉGĜgĝHĤhĥJĴjĵSŜsŝWŴwŵYŶyŷẠẬạậẸỆẹệỌỘọộ"},
    {0x0303, u"AÃNÑOÕaãnñoõIĨiĩUŨuũÂẪâẫĂẴăẵEẼeẽÊỄêễÔỖôỗƠỠơỡƯỮưữYỸyỹ"},
    {0x0304, u"AĀaāEĒeēIĪiīOŌoōUŪuū"},
    {0x0306, u"AĂaăEĔeĕGĞgğIĬiĭOŎoŏUŬuŭУЎИЙийуўẠẶạặ"},
    {0x0307, u"CĊcċEĖeėGĠgġIİZŻzż"},
    {0x0308, u"AÄEËIÏOÖUÜaäeëiïoöuüyÿYŸΙΪΥΫιϊυϋЕЁІЇеёії"},
    {0x0309, u"AẢaảÂẨâẩĂẲăẳEẺeẻÊỂêểIỈiỉOỎoỏÔỔôổƠỞơởUỦuủƯỬưửYỶyỷ"},
    {0x030A, u"AÅaåUŮuů"},
    {0x030B, u"OŐoőUŰuű"},
    {0x030C, u"CČcčDĎdďEĚeěLĽlľNŇnňRŘrřSŠsšTŤtťZŽzž"},
    {0x031B, u"OƠoơUƯuư"},
    {0x0323, u"AẠaạEẸeẹIỊiịOỌoọƠỢơợUỤuụƯỰưựYỴyỵ"},
    {0x0326, u"SȘsșTȚtț"},
    {0x0327, u"CÇcçGĢgģKĶkķLĻlļNŅnņRŖrŗSŞsşTŢtţ"},
    {0x0328, u"AĄaąEĘeęIĮiįUŲuų"},
    {0x3099, u"かがきぎくぐけげこごさざしじすずせぜそぞただちぢつづてでとどはばひびふぶへべほぼうゔゝゞ"
             u"カガキギクグケゲコゴサザシジスズセゼソゾタダチヂツヅテデトドハバヒビフブヘベホボウヴ"},
    {0x309A, u"はぱひぴふぷへぺほぽハパヒピフプヘペホポ"},
};

/* Syllables are numbered by their lead, vowel and tail. */
static uint32_t compose_hangul(uint32_t base, uint32_t mark) {
    enum {
        SYLLABLE = 0xac00,
        LEAD = 0x1100,
        VOWEL = 0x1161,
        TAIL = 0x11a7,
        LEADS = 19,
        VOWELS = 21,
        TAILS = 28
    };
    if (base - LEAD < LEADS && mark - VOWEL < VOWELS)
        return SYLLABLE + ((base - LEAD) * VOWELS + mark - VOWEL) * TAILS;
    bool lacks_tail = base - SYLLABLE < LEADS * VOWELS * TAILS && (base - SYLLABLE) % TAILS == 0;
    return lacks_tail && mark > TAIL && mark < TAIL + TAILS ? base + mark - TAIL : 0;
}

/* The one character for the two, or 0. */
static uint32_t compose(uint32_t base, uint32_t mark) {
    if (mark < COMPOSITIONS[0].mark)
        return 0;
    for (size_t i = 0; i < COUNT_OF(COMPOSITIONS); i++)
        for (const char16_t *pair = COMPOSITIONS[i].pairs; COMPOSITIONS[i].mark == mark && *pair; pair += 2)
            if (pair[0] == base)
                return pair[1];
    return compose_hangul(base, mark);
}

enum { NO_BREAK_SPACE = 0xa0, NARROW_NO_BREAK_SPACE = 0x202f };

char *write_clean_text(char *out, span text) {
    char *last_at = out;
    for (uint32_t last = 0; text.length > 0;) {
        uint32_t next = take_character(&text);
        next = next == NO_BREAK_SPACE || next == NARROW_NO_BREAK_SPACE ? ' ' : next;
        uint32_t joined = compose(last, next);
        if (!joined)
            last_at = out;
        last = joined ? joined : next ? next : REPLACEMENT_CHARACTER;
        out = write_utf8(last_at, last);
    }
    *out = '\0';
    return out;
}

uint32_t fold_case(uint32_t character) {
    static const struct {
        uint32_t first, last, stride, shift;
    } CAPITALS[] = {{'A', 'Z', 1, 32},     {0xc0, 0xd6, 1, 32},  {0xd8, 0xde, 1, 32},  {0x100, 0x12e, 2, 1},
                    {0x139, 0x147, 2, 1},  {0x14a, 0x176, 2, 1}, {0x179, 0x17d, 2, 1}, {0x391, 0x3a9, 1, 32},
                    {0x400, 0x40f, 1, 80}, {0x410, 0x42f, 1, 32}};
    if (character >= 0xff01 && character <= 0xff5e)
        character -= 0xff01 - '!';
    for (size_t i = 0; i < COUNT_OF(CAPITALS) && character >= CAPITALS[i].first; i++)
        if (character <= CAPITALS[i].last && (character - CAPITALS[i].first) % CAPITALS[i].stride == 0)
            return character + CAPITALS[i].shift;
    return character;
}

bool equal_ignoring_case(span a, span b) {
    while (a.length > 0 && b.length > 0)
        if (fold_case(take_character(&a)) != fold_case(take_character(&b)))
            return false;
    return a.length == b.length;
}

excerpt excerpt_of(span text) {
    enum { SHOWN_BYTES = 60 };
    excerpt shown;
    span rest = text;
    while (rest.length > 0 && rest.at - text.at + MAX_UTF8_BYTES <= SHOWN_BYTES)
        take_character(&rest);
    char *end = write_clean_text(shown.text, span_between(text.at, rest.at));
    if (rest.length > 0)
        memcpy(end, "...", sizeof "...");
    return shown;
}
