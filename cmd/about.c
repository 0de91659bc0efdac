#include "about.h"

#include "base/numbers.h"
#include "fereg.h"

#include <stdio.h>

static const char HELP[] =
    "Usage: fereg [OPTION]... FILE FORMULA...\n"
    "Linear regression with high-dimensional fixed effects, on a GPU or on all cores.\n"
    "FILE is delimited text or Stata's .dta, perhaps in gzip or zstd; - is standard input.\n"
    "\n"
    "  fereg cigar.csv 'sales ~ ndi + fe(state) + fe(year)' --cluster state --weights pop\n"
    "  fereg cigar.csv 'log(sales) ~ csw(price, ndi) | state[year] + year' --vcov robust\n"
    "  fereg cigar.csv 'sales ~ ndi | state | price ~ pimin' --precision both\n"
    "\n"
    "Rows:\n"
    "      --if EXPR            keep rows such as year >= 1980 & state != \"CA\"\n"
    "      --by COL             fit once for each level of COL\n"
    "      --weights COL\n"
    "      --weight-type TYPE   analytic (default), frequency or probability\n"
    "      --panel ID,TIME      for l(), f(), d() and errors correlated over time\n"
    "      --keep-singletons    keep rows that are alone in a level of a fixed effect\n"
    "Standard errors:\n"
    "      --vcov TYPE          iid (default), robust, hc1, driscoll-kraay[:LAG], newey-west[:LAG]\n"
    "      --cluster A[,B]...   one-way or multi-way; A^B combines two columns\n"
    "      --dof RULE           count absorbed parameters as reghdfe (default) or fixest does\n"
    "      --level PERCENT      of confidence intervals (95)\n"
    "Solver:\n"
    "      --device WHERE       auto (default), gpu or cpu\n"
    "      --precision TYPE     double (default), single, mixed, or both to compare\n"
    "      --tol T              bound on each demeaned column's relative error\n"
    "      --max-iter N         (10000)\n"
    "      --threads N          (all cores)\n"
    "      --gpu-memory SIZE    use at most this much, such as 8G\n"
    "Many models:\n"
    "      --batch FILE         one model a line: a formula, then its options\n"
    "Output:\n"
    "      --format FORMAT      table (default), json, csv, markdown or latex\n"
    "  -o, --output FILE\n"
    "      --plot FILE          estimates and confidence intervals as SVG\n"
    "      --save-rows FILE     fitted values, residuals and effects of each row\n"
    "      --save-effects FILE  the estimate of each level\n"
    "      --save-within FILE   the demeaned columns\n"
    "  -q, --quiet              no notes and no progress\n"
    "  -v, --verbose            also say how the file was read and how long each phase took\n"
    "Reading, where detection goes wrong:\n"
    "      --delimiter C        one character, or tab\n"
    "      --decimal C          . or ,\n"
    "      --na TEXT            one more mark of a missing value; may be repeated\n"
    "      --skip N             lines above the header\n"
    "Information:\n"
    "      --columns            list FILE's columns\n"
    "      --devices            list the GPUs and cores that were found\n"
    "      --version\n"
    "  -h, --help\n"
    "\n"
    "Exit status: 0 if all models were fitted, 1 if one was not, 2 for wrong usage.\n"
    "The manual has the rest: man fereg\n";

void print_help(void) {
    fputs(HELP, stdout);
}

void print_version(void) {
    const char *gpu = fereg_gpu_build();
    printf("fereg %s\nGPU back end: %s\n", FEREG_VERSION, gpu ? gpu : "not built");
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
