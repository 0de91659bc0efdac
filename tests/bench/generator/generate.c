/* Writes a workload to standard output as CSV. The bytes do not depend on the number of threads. */
#include "base/numbers.h"
#include "base/pool.h"
#include "draws.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: generate WORKLOAD ROWS [--seed N] [--threads N] [--shuffled] [--text-ids]\n"
    "  easy, wide, chain and akm also take [--firms N] [--outcomes N] [--regressors N]\n"
    "      [--instrument] [--skewed] [--counts]\n"
    "  staggered also takes [--outcomes N], of which all but the first lack a hundredth of the rows\n"
    "  the others are gravity, cohorts, third, three, near, school, four and firmweight\n";

static const struct {
    const char *name;
    void (*make_row)(const workload *panel, int64_t number, panel_row *row);
} WORKLOADS[] = {[EASY] = {"easy", make_worker_row},          [WIDE] = {"wide", make_worker_row},
                 [CHAIN] = {"chain", make_worker_row},        [AKM] = {"akm", make_worker_row},
                 [GRAVITY] = {"gravity", make_gravity_row},   [STAGGERED] = {"staggered", make_staggered_row},
                 [COHORTS] = {"cohorts", make_cohorts_row},   [THIRD] = {"third", make_hard_row},
                 [THREE] = {"three", make_hard_row},          [NEAR] = {"near", make_hard_row},
                 [SCHOOL] = {"school", make_hard_row},        [FOUR] = {"four", make_hard_row},
                 [FIRMWEIGHT] = {"firmweight", make_hard_row}};

enum {
    DIGITS = 15,
    CELL_BYTES = 32,
    BLOCK_ROWS = 4096,
    BLOCK_BYTES = BLOCK_ROWS * MAX_CELLS * CELL_BYTES,
    PIPE_BYTES = 1 << 20
};

typedef struct {
    workload panel;
    int threads;
    bool text_ids;
} settings;

typedef struct {
    const settings *wanted;
    char *buffers; /* BLOCK_BYTES for each thread */
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    int64_t rows_written;
} writer;

static void fail(const char *cause) {
    fprintf(stderr, "generate: %s\n", cause);
    exit(1);
}

/* ---- Cells. printf would take ten times as long as all the rest. ---- */

static char *put_digits(char *out, uint32_t value, int count) {
    for (int place = count - 1; place >= 0; place--, value /= 10)
        out[place] = (char)('0' + value % 10);
    return out + count;
}

static char *put_whole(char *out, int64_t value) {
    int count = 1;
    for (int64_t rest = value; rest >= 10; rest /= 10)
        count++;
    out = put_digits(out, (uint32_t)value, count);
    *out = ',';
    return out + 1;
}

/* Eight digits at once: halves, then quarters, then single digits, each in its own lane of one word. */
static void put_eight_digits(char *out, uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    uint64_t text = tens | (twos - 10 * tens) << 8 | 0x3030303030303030;
    memcpy(out, &text, sizeof text);
}

static char *put_number(char *out, double value) {
    static const double POWERS[] = {1e-4, 1e-3, 1e-2, 1e-1, 1, 10, 100};
    static const double SCALES[] = {1e18, 1e17, 1e16, 1e15, 1e14, 1e13};
    double size = fabs(value);
    if (isnan(value)) {
        *out = ',';
        return out + 1;
    }
    if (size < POWERS[0] || size >= POWERS[COUNT_OF(SCALES)])
        return out + snprintf(out, CELL_BYTES, "%.*g,", DIGITS, value);

    int decade = 0;
    for (size_t power = 1; power < COUNT_OF(SCALES); power++)
        decade += size >= POWERS[power];
    uint64_t scaled = (uint64_t)smaller((int64_t)(size * SCALES[decade]), 999999999999999);
    int whole_digits = decade - 3;

    /* The digits follow four zeros, so that a small number finds its "0.000" there. */
    char digits[CELL_BYTES + 8] = "000";
    put_eight_digits(digits + 3, scaled / 100000000);
    put_eight_digits(digits + 11, scaled % 100000000);
    int lead = whole_digits > 1 ? whole_digits : 1, fraction = DIGITS - whole_digits;
    *out = '-';
    out += value < 0;
    memcpy(out, digits + 4 + whole_digits - lead, 2);
    out[lead] = '.';
    memcpy(out + lead + 1, digits + 4 + whole_digits, 24);
    out[lead + 1 + fraction] = ',';
    return out + lead + fraction + 2;
}

/* ---- Lines ---- */

/* Applies a bijection of the next power of two until the result is a row's number again. */
static int64_t shuffle(const workload *panel, int64_t position) {
    int bits = 64 - __builtin_clzll((uint64_t)panel->rows);
    uint64_t mask = (1ULL << bits) - 1, row = (uint64_t)position;
    do {
        stream keys = open_stream(panel, OF_SHUFFLE, 0);
        for (int round = 0; round < 3; round++) {
            uint64_t key = draw_bits(&keys);
            row = (row * (key | 1) + (key >> 32)) & mask;
            row ^= row >> (bits + 1) / 2;
        }
    } while (row >= (uint64_t)panel->rows);
    return (int64_t)row;
}

static char *put_row(char *out, const settings *wanted, int64_t position) {
    const workload *panel = &wanted->panel;
    panel_row row;
    row.count = 0;
    WORKLOADS[panel->kind].make_row(panel, panel->shuffled ? shuffle(panel, position) : position, &row);
    for (int j = 0; j < row.count; j++) {
        const panel_cell *cell = &row.cells[j];
        if (wanted->text_ids && j < 2)
            *out++ = "wf"[j];
        out = cell->is_whole ? put_whole(out, (int64_t)cell->value) : put_number(out, cell->value);
    }
    out[-1] = '\n';
    return out;
}

static void print_header(const workload *panel) {
    panel_row row = {0};
    WORKLOADS[panel->kind].make_row(panel, 0, &row);
    for (int j = 0; j < row.count; j++) /* "%.0d" prints nothing for 0 */
        printf("%s%.0d%c", row.cells[j].name, row.cells[j].suffix, j + 1 < row.count ? ',' : '\n');
    if (fflush(stdout) != 0)
        fail(strerror(errno));
}

static void write_all(const char *bytes, const char *end) {
    while (bytes < end) {
        ssize_t written = write(STDOUT_FILENO, bytes, (size_t)(end - bytes));
        if (written < 0)
            fail(strerror(errno));
        bytes += written;
    }
}

static void write_block(void *state, int64_t begin, int64_t end, int thread) {
    writer *shared = state;
    char *start = shared->buffers + (size_t)thread * BLOCK_BYTES, *out = start;
    for (int64_t position = begin; position < end; position++)
        out = put_row(out, shared->wanted, position);
    pthread_mutex_lock(&shared->lock);
    while (shared->rows_written != begin)
        pthread_cond_wait(&shared->turn_changed, &shared->lock);
    write_all(start, out);
    shared->rows_written = end;
    pthread_cond_broadcast(&shared->turn_changed);
    pthread_mutex_unlock(&shared->lock);
}

/* ---- Command line ---- */

static void refuse_usage(void) {
    fputs(USAGE, stderr);
    exit(2);
}

/* Takes "1e8" too. */
static int64_t parse_count(const char *text, double most) {
    char *end;
    double count = strtod(text, &end);
    if (*end || !(count >= 1 && count <= most))
        refuse_usage();
    return (int64_t)count;
}

static workload_kind parse_kind(const char *name) {
    size_t kind = 0;
    while (strcmp(name, WORKLOADS[kind].name) != 0)
        if (++kind == COUNT_OF(WORKLOADS))
            refuse_usage();
    return (workload_kind)kind;
}

static void apply_option(int option, settings *wanted) {
    if (option == 's')
        wanted->panel.seed = (uint64_t)parse_count(optarg, 1e15);
    else if (option == 't')
        wanted->threads = (int)parse_count(optarg, 1024);
    else if (option == 'f')
        wanted->panel.firms = parse_count(optarg, 1e9);
    else if (option == 'o')
        wanted->panel.outcomes = (int)parse_count(optarg, MAX_OUTCOMES);
    else if (option == 'r')
        wanted->panel.regressors = (int)parse_count(optarg, MAX_REGRESSORS);
    else if (option == '?')
        refuse_usage();
    wanted->panel.instrument |= option == 'i';
    wanted->panel.counts |= option == 'c';
    wanted->panel.skewed |= option == 'k';
    wanted->panel.shuffled |= option == 'u';
    wanted->text_ids |= option == 'x';
}

static settings parse_settings(int argc, char **argv) {
    static const struct option OPTIONS[] = {{"seed", required_argument, NULL, 's'},
                                            {"threads", required_argument, NULL, 't'},
                                            {"firms", required_argument, NULL, 'f'},
                                            {"outcomes", required_argument, NULL, 'o'},
                                            {"regressors", required_argument, NULL, 'r'},
                                            {"instrument", no_argument, NULL, 'i'},
                                            {"skewed", no_argument, NULL, 'k'},
                                            {"shuffled", no_argument, NULL, 'u'},
                                            {"text-ids", no_argument, NULL, 'x'},
                                            {"counts", no_argument, NULL, 'c'},
                                            {0}};
    settings wanted = {.panel = {.seed = 1, .outcomes = 1}};
    for (int option; (option = getopt_long(argc, argv, "", OPTIONS, NULL)) != -1;)
        apply_option(option, &wanted);
    if (argc - optind != 2)
        refuse_usage();
    wanted.panel.kind = parse_kind(argv[optind]);
    wanted.panel.rows = parse_count(argv[optind + 1], 1e10);
    if (!wanted.panel.regressors)
        wanted.panel.regressors = wanted.panel.kind == WIDE ? 10 : 2;
    return wanted;
}

int main(int argc, char **argv) {
    settings wanted = parse_settings(argc, argv);
    thread_pool *pool = pool_new(wanted.threads);
    char *buffers = pool ? malloc((size_t)pool_threads(pool) * BLOCK_BYTES) : NULL;
    if (!buffers)
        fail("out of memory");
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES); /* fails harmlessly on a file */

    writer shared = {&wanted, buffers, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    print_header(&wanted.panel);
    parallel_for(pool, wanted.panel.rows, BLOCK_ROWS, write_block, &shared);
    free(buffers);
    pool_free(pool);
    return 0;
}
