/* Splits a run into shares that never hear of each other. Each works out the same division for itself.
 *
 * Models without --by are dealt out before any column is read, so a share reads only those of its own. Models
 * with the same filter, weights and effects share a solver, and form a group. Each group, the largest first,
 * goes to the share that has the fewest models so far. The levels of --by are dealt in turn, beginning with
 * the first share that is still empty, so the empty shares are always the last. Every share counts all
 * levels, since the numbers of later models depend on them. */
#include "session/shard.h"

#include "base/error.h"
#include "base/numbers.h"
#include "formula/terms.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Digests ---- */

static uint64_t add_bytes(uint64_t digest, span bytes) {
    return mix_bits(mix_bytes(digest, bytes) + bytes.length + 1);
}

/* NULL counts as empty. */
static uint64_t add_text(uint64_t digest, const char *text) {
    return add_bytes(digest, span_of(text ? text : ""));
}

static uint64_t add_texts(uint64_t digest, text_list texts) {
    for (size_t i = 0; i < texts.count; i++)
        digest = add_text(digest, texts.texts[i]);
    return mix_bits(digest + texts.count);
}

/* The order of the effects makes no difference. */
static uint64_t digest_of_work(const model *parsed) {
    const model_options *options = &parsed->options;
    uint64_t digest = add_text(add_text(options->keep_singletons, options->filter), options->weights);
    for (int i = 0; i < parsed->terms->effect_count; i++)
        digest += add_text(0, parsed->terms->effects[i].name);
    return digest;
}

/* Shares may differ in where they are fitted. The order of the options makes no difference. */
static uint64_t digest_of_model(const planned_model *planned) {
    uint64_t digest = add_text(0, planned->parsed->formula);
    const option_list all = planned->names->options;
    for (const fereg_given_option *option = all.at; option < all.at + all.count; option++) {
        const uint64_t own =
            add_texts(add_text(0, option->name), (text_list){option->values, option->value_count});
        digest += strcmp(option->name, "device") == 0 ? 0 : own;
    }
    return digest;
}

static uint64_t digest_of_reading(const read_options *read) {
    const int64_t settings[] = {read->delimiter, read->decimal, read->skip, read->skip_footer,
                                read->no_header};
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        digest = mix_bits(digest + (uint64_t)settings[i] + 1);
    return add_texts(add_texts(add_text(digest, read->encoding), read->missing_marks), read->text_columns);
}

/* Machines may each have a copy of the data, so a file's name and time say nothing, and reading all of it
 * would undo the gain of reading few columns. This takes its size and evenly spaced blocks, which cover a
 * small file whole. It is 0 for a pipe or a folder. */
static uint64_t digest_of_file(const char *path) {
    enum { BLOCKS = 64, BLOCK_BYTES = 1 << 14 };
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return 0;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    uint64_t digest = (uint64_t)facts.st_size;
    const int64_t step = larger(BLOCK_BYTES, (facts.st_size - BLOCK_BYTES) / (BLOCKS - 1));
    for (int64_t offset = 0; offset < facts.st_size; offset += step) {
        char block[BLOCK_BYTES];
        digest =
            add_bytes(digest, (span){block, (size_t)larger(pread(file, block, sizeof block, offset), 0)});
    }
    close(file);
    return digest;
}

static uint64_t digest_of_data(const table *rows) {
    uint64_t digest = digest_of_file(rows->header->file) + (uint64_t)rows->rows;
    for (int i = 0; i < rows->header->column_count; i++)
        digest = add_text(digest, rows->header->names[i]);
    return digest;
}

/* ---- Models without --by ---- */

/* A round of demeaning serves about this many models, so a larger group loses little by being cut. */
enum { MODELS_IN_A_ROUND = 32 };

typedef struct {
    uint64_t work;
    planned_model *planned;
} member;

typedef struct {
    const member *members;
    int64_t size, pieces;
} group;

static int by_work(const void *first, const void *second) {
    const member *a = first, *b = second;
    return a->work != b->work ? (a->work > b->work) - (a->work < b->work)
                              : (a->planned > b->planned) - (a->planned < b->planned);
}

static int by_size(const void *first, const void *second) {
    const group *a = first, *b = second;
    const planned_model *in_a = a->members->planned, *in_b = b->members->planned;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : (in_a > in_b) - (in_a < in_b);
}

/* Gives their number. The largest comes first. */
static size_t form_groups(member *members, size_t count, group *groups) {
    qsort(members, count, sizeof *members, by_work);
    size_t formed = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || members[i].work != members[i - 1].work)
            groups[formed++] = (group){.members = &members[i]};
        groups[formed - 1].size++;
    }
    qsort(groups, formed, sizeof *groups, by_size);
    return formed;
}

/* A group is cut only if it is large and would fill, or nearly fill, several shares, or to make up `wanted`
 * pieces in all. */
static void cut_groups(group *groups, size_t count, int64_t fair_size, int64_t wanted) {
    for (size_t i = 0; i < count; i++) {
        groups[i].pieces = larger((groups[i].size + fair_size / 4) / larger(fair_size, MODELS_IN_A_ROUND), 1);
        wanted -= groups[i].pieces;
    }
    for (; wanted > 0; wanted--) {
        group *coarsest = groups;
        for (group *each = groups; each < groups + count; each++)
            coarsest = each->size * coarsest->pieces > coarsest->size * each->pieces ? each : coarsest;
        coarsest->pieces++;
    }
}

/* `loads` counts the models of each share. */
static void deal_group(run_share *share, const group *dealt, int64_t *loads) {
    for (int64_t piece = 0; piece < dealt->pieces; piece++) {
        int lightest = 0;
        for (int i = 1; i < share->place.count; i++)
            lightest = loads[i] < loads[lightest] ? i : lightest;
        share->used += loads[lightest] == 0;
        for (int64_t i = piece * dealt->size / dealt->pieces; i < (piece + 1) * dealt->size / dealt->pieces;
             i++) {
            dealt->members[i].planned->is_elsewhere = lightest + 1 != share->place.index;
            loads[lightest]++;
        }
    }
}

/* A job in another share is taken to give this many. It gives fewer if it fails, and more if an endogenous
 * term has several columns; joining the shares puts the numbers right. */
static int expected_results(const model *parsed) {
    const int endogenous = parsed->terms->endogenous.count;
    return endogenous > 0 && has_option(&parsed->options, "first-stage") ? endogenous + 2 : 1;
}

fereg_status deal_models(run_share *share, planned_model *models, size_t count, fereg_error *error) {
    const int shares = share->place.count;
    if (shares == 0)
        return FEREG_OK;
    region *memory = NULL;
    member *members = region_alloc(&memory, count, sizeof *members);
    group *groups = region_alloc(&memory, count, sizeof *groups);
    int64_t *loads = region_alloc(&memory, (size_t)shares, sizeof *loads), found = 0;
    const bool has_memory = members && groups && loads;
    if (has_memory) {
        for (planned_model *planned = models; planned < models + count; planned++) {
            planned->results_per_job = expected_results(planned->parsed);
            if (!planned->parsed->options.by)
                members[found++] = (member){digest_of_work(planned->parsed), planned};
        }
        const size_t formed = form_groups(members, (size_t)found, groups);
        /* Without levels to fill them, shares would stand empty while others have several models. */
        cut_groups(groups, formed, divide_up(found, shares),
                   (size_t)found == count ? smaller(found, shares) : 0);
        for (size_t i = 0; i < formed; i++)
            deal_group(share, &groups[i], loads);
    }
    region_free(memory);
    return has_memory ? FEREG_OK : FAIL_NO_MEMORY(error);
}

/* ---- Levels and numbers ---- */

/* A column that cannot be split makes one job, which fails. */
static fereg_status count_levels(frame *data, const bound_model *bound, int64_t *count, fereg_error *error) {
    split *levels;
    const fereg_status status = split_new(data, bound, &levels, error);
    *count = status == FEREG_OK ? split_count(levels) : 1;
    if (status == FEREG_OK)
        split_free(levels);
    return status == FEREG_BAD_DATA || status == FEREG_BAD_USAGE ? FEREG_OK : status;
}

fereg_status deal_levels(run_share *share, planned_model *models, size_t count, frame *data,
                         const table *rows, const read_options *read, fereg_error *error) {
    const int shares = share->place.count;
    if (shares == 0)
        return FEREG_OK;
    uint64_t digest = add_text(digest_of_data(rows) + digest_of_reading(read), FEREG_VERSION);
    int64_t jobs = 0, results = 0, dealt = share->used, levels = 0;
    const bound_model *counted = NULL;
    for (planned_model *planned = models; planned < models + count; planned++) {
        const bool has_levels = planned->parsed->options.by;
        if (has_levels && !(counted && same_split(counted, planned->bound)))
            TRY(count_levels(data, counted = planned->bound, &levels, error));
        if (has_levels) {
            planned->first_level = (share->place.index - 1 + shares - dealt % shares) % shares;
            planned->is_elsewhere = planned->first_level >= levels;
            dealt += levels;
        }
        const int64_t all_jobs = has_levels ? levels : 1;
        share->jobs_left += planned->is_elsewhere ? 0 : divide_up(all_jobs - planned->first_level, shares);
        planned->jobs_before = jobs;
        planned->results_before = results;
        jobs += all_jobs;
        results += all_jobs * planned->results_per_job;
        digest = mix_bits(digest + digest_of_model(planned) + (uint64_t)all_jobs);
    }
    share->place.filled = (int)smaller(dealt, shares);
    snprintf(share->run, sizeof share->run, "%016" PRIx64, digest);
    share->place.run = share->run;
    return FEREG_OK;
}

void number_result(run_share *share, const planned_model *planned, int64_t level, bool ends_job,
                   fereg_result *result) {
    result->model = (size_t)++share->place.position;
    if (share->place.count == 0)
        return;
    const int64_t each = planned->results_per_job;
    result->model += (size_t)(planned->results_before + level * each - share->expected_results);
    share->expected_results += ends_job ? each : 0;
    share->jobs_left -= ends_job;
    share->place.job = planned->jobs_before + level + 1;
    share->place.is_last = share->jobs_left == 0;
    result->shard = &share->place;
}
