#include "text.h"

#include "../common.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void append_bytes(string *to, const char *bytes, size_t count) {
    if (to->length + count >= to->capacity) {
        to->capacity = 2 * (to->length + count) + 1;
        to->bytes = or_exit(realloc(to->bytes, to->capacity));
    }
    memcpy(to->bytes + to->length, bytes, count);
    to->length += count;
    to->bytes[to->length] = '\0';
}

void append_text(string *to, const char *text) {
    append_bytes(to, text, strlen(text));
}

void shorten(string *text, size_t length) {
    text->length = length;
    append_text(text, "");
}

void trim_end(string *text) {
    size_t length = text->length;
    while (length > 0 && isblank((unsigned char)text->bytes[length - 1]))
        length--;
    shorten(text, length);
}

/* The array doubles whenever its count reaches a power of two, so its capacity need not be kept. */
void *with_room(void *items, size_t count, size_t item_size) {
    return count & (count - 1) ? items : or_exit(reallocarray(items, count ? 2 * count : 1, item_size));
}

const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

size_t name_length(const char *at) {
    size_t length = 0;
    while (!isascii(at[length]) || isalnum(at[length]) || at[length] == '_')
        length++;
    return length;
}

bool take_text(const char **at, const char *text) {
    const char *start = skip_blanks(*at);
    const bool found = strncmp(start, text, strlen(text)) == 0;
    *at = found ? start + strlen(text) : *at;
    return found;
}

bool take_keyword(const char **at, const char *keyword) {
    const char *start = skip_blanks(*at);
    size_t length = 0;
    while (keyword[length] && start[length] == tolower(keyword[length]))
        length++;
    const bool found = !isupper(keyword[length]) && name_length(start + length) == 0;
    *at = found ? start + length : *at;
    return found;
}

char *take_name(const char **at) {
    const char *start = skip_blanks(*at);
    const size_t length = name_length(start);
    if (length == 0)
        return NULL;
    *at = start + length;
    return or_exit(strndup(start, length));
}
