/* The output formats. They leave it to the caller to check the stream for errors. */
#ifndef FEREG_CMD_FORMATS_H
#define FEREG_CMD_FORMATS_H

#include "../options.h"
#include "base/region.h"

#include <stdio.h>

void write_json(FILE *out, const fereg_result *result);

/* Models are numbered from 1; the first brings the header. */
void write_csv(FILE *out, const fereg_result *result, size_t number);

/* One fitted model in full. */
void write_table(FILE *out, const fereg_result *result);

/* ---- Several models together. A page has a bound, so that memory does not grow with a batch. ---- */

enum { PAGE_MODELS = 12 };

typedef struct {
    size_t number;
    fereg_result fit; /* a copy of what tables and plots show */
} paged_result;

/* Start from {0}. */
typedef struct {
    int count;
    paged_result results[PAGE_MODELS];
    region *memory;
} result_page;

void add_to_page(result_page *page, const fereg_result *result, size_t number);
void clear_page(result_page *page);

/* Distinct names, in the order in which they first came. Start from {0}. */
typedef struct {
    int count;
    const char **names;
} name_list;

/* Gives the name's place. */
int add_name(name_list *list, const char *name, region **memory);

void write_side_by_side(FILE *out, const result_page *page, output_format format);
void write_plot(FILE *out, const result_page *page);

#endif
