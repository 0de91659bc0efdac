#include "about.h"

#include "base/numbers.h"
#include "options.h"

#include <stdio.h>

static const char INTRODUCTION[] =
    "Usage: fereg [OPTION]... FILE FORMULA...\n"
    "Regression with high-dimensional fixed effects, on a GPU or on all cores.\n"
    "FILE is delimited text, Stata, SAS, SPSS, Parquet or Arrow; - is standard input.\n"
    "\n"
    "  fereg cigar.csv 'log(sales) ~ csw(price, ndi) | state[year] + year' --vcov robust\n"
    "  fereg cigar.csv 'sales ~ ndi + fe(state) + fe(year)' --cluster state --weights pop\n"
    "  fereg cigar.csv 'reghdfe sales ndi [aw=pop], absorb(state year) cluster(state)'\n";

static void print_option(const option_row *row) {
    char usage[64];
    snprintf(usage, sizeof usage, "%s %s", row->name, row->value_name ? row->value_name : "");
    if (row->letter)
        printf("  -%c, ", row->letter);
    else
        fputs("      ", stdout);
    if (*row->help)
        printf("--%-22s %s\n", usage, row->help);
    else
        printf("--%s\n", row->name);
}

void print_help(void) {
    fputs(INTRODUCTION, stdout);
    const option_group *group;
    for (size_t i = 0; (group = command_option_group(i, NULL)); i++) {
        printf("\n%s:\n", group->title);
        for (const option_row *row = group->rows; row->name; row++)
            print_option(row);
    }
    puts("\nExit status: 0 if all models were fitted, 1 if one was not, 2 for wrong usage.\n"
         "The manual has the rest: man fereg");
}

void print_version(void) {
    const char *gpu = fereg_gpu_build();
    printf("fereg %s\nGPU back end: %s\n", fereg_version(), gpu ? gpu : "not built");
}

void print_devices(void) {
    fereg_gpu gpus[16];
    size_t count = 0;
    fereg_error error;
    printf("cpu: %d threads\n", fereg_default_threads());
    if (fereg_list_gpus(gpus, COUNT_OF(gpus), &count, &error) != FEREG_OK)
        printf("gpu: %s\n", error.message);
    for (size_t i = 0; i < count; i++)
        printf("gpu %zu: %s, compute capability %d.%d, %.1f GiB%s\n", i, gpus[i].name, gpus[i].major,
               gpus[i].minor, (double)gpus[i].memory_bytes / 0x1p30,
               i == 0 && count > 1 ? " (the one in use)" : "");
}
