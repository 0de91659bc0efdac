/* JSON on one line, value by value. In an array, `key` is NULL. */
#ifndef FEREG_CMD_FORMATS_JSON_WRITER_H
#define FEREG_CMD_FORMATS_JSON_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *out;
    bool needs_comma;
} json;

/* A literal may be the bracket that opens an object or an array. */
void put_literal(json *to, const char *key, const char *literal);
void close_with(json *to, char bracket);

/* No text, and a number that is not finite, are null. */
void put_text(json *to, const char *key, const char *text);
void put_number(json *to, const char *key, double value);
void put_count(json *to, const char *key, int64_t value);
void put_truth(json *to, const char *key, bool value);

/* Writes a struct's field under its own name. */
#define PUT_NUMBER(to, holder, field) put_number((to), #field, (holder).field)
#define PUT_COUNT(to, holder, field) put_count((to), #field, (int64_t)(holder).field)

#endif
