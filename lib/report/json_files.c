/* The results in files of JSON, and the joining of a run's shares.
 *
 * Every result of a share says which share of which run it is in, its position there, whether it is the last,
 * and how many shares have any results. So the results alone show whether a set is whole, however they are
 * spread over files, and an empty share needs no file. */
#include "base/error.h"
#include "io/bytes/source.h"
#include "report/json_reader.h"

#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 1 << 20 };

/* The results so far, as pointers in a buffer. */
static fereg_result_list list_in(const buffer *found) {
    return (fereg_result_list){found->size / sizeof(fereg_result *), (fereg_result **)found->bytes};
}

/* ---- Files ---- */

static fereg_status at_line(const char *file, span before, fereg_error *error) {
    size_t line = 1;
    for (size_t i = 0; i < before.length; i++)
        line += before.at[i] == '\n';
    const fereg_error fault = *error;
    return FAIL(error, fault.status, "%s, line %zu: %s", file, line, fault.message);
}

static fereg_status parse_results(const char *file, span text, buffer *found, fereg_error *error) {
    take_prefix(&text, "\ufeff");
    for (span rest = text; find_more_json(&rest);) {
        fereg_result *result;
        if (take_json_result(&rest, &result, error) != FEREG_OK)
            return at_line(file, span_between(text.at, rest.at), error);
        if (!buffer_append(found, (const void *)&result, sizeof(fereg_result *))) {
            fereg_result_free(result);
            return FAIL_NO_MEMORY(error);
        }
    }
    return FEREG_OK;
}

/* What does not begin as a result, such as a large file of data, is read no further. */
static fereg_status read_bytes(source *input, buffer *text, fereg_error *error) {
    for (size_t offset = 0; text->size == offset; offset += CHUNK_BYTES) {
        TRY(source_read(input, (int64_t)offset, CHUNK_BYTES, text, error));
        span start = buffer_span(text);
        take_prefix(&start, "\ufeff");
        if (find_more_json(&start) && *start.at != '{')
            break;
    }
    return FEREG_OK;
}

static fereg_status read_file(const char *path, buffer *found, fereg_error *error) {
    const run_context context = {.options = &(run_options){.threads = 1}};
    source *input;
    TRY(source_open(path, &context, &input, error));
    buffer text = {0};
    fereg_status status = read_bytes(input, &text, error);
    if (status == FEREG_OK)
        status = parse_results(source_name(input), buffer_span(&text), found, error);
    buffer_free(&text);
    source_close(input);
    return status;
}

/* ---- Shares ---- */

static int compare_counts(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static const fereg_shard *shard_at(const void *element) {
    return (*(fereg_result *const *)element)->shard;
}

static int compare_runs(const fereg_shard *a, const fereg_shard *b) {
    const int order = strcmp(a->run, b->run);
    return order ? order : compare_counts(a->count, b->count);
}

static int by_run_and_share(const void *first, const void *second) {
    const fereg_shard *a = shard_at(first), *b = shard_at(second);
    const int order = compare_runs(a, b);
    return order                  ? order
           : a->index != b->index ? compare_counts(a->index, b->index)
                                  : compare_counts(a->position, b->position);
}

static int by_job(const void *first, const void *second) {
    const fereg_shard *a = shard_at(first), *b = shard_at(second);
    return a->job != b->job ? compare_counts(a->job, b->job) : compare_counts(a->position, b->position);
}

/* The run that has the most shares among the sorted results. Of runs that have as many, `usual` wins. */
static const fereg_shard *commonest_run(fereg_result_list sorted, const fereg_shard *usual) {
    const fereg_shard *best = usual;
    int most = 0, shares = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        const fereg_shard *own = sorted.results[i]->shard, *before = i ? sorted.results[i - 1]->shard : NULL;
        shares = before && compare_runs(own, before) == 0 ? shares + (own->index != before->index) : 1;
        if (shares > most || (shares == most && compare_runs(own, usual) == 0)) {
            best = own;
            most = shares;
        }
    }
    return best;
}

enum { MISSING, CUT_SHORT, REPEATED, OF_ANOTHER_RUN, FAULT_KINDS };

typedef struct {
    int64_t position; /* of its latest result in the sorted list; 0 if it has none */
    bool has_fault[FAULT_KINDS];
    bool has_ended;
} share_state;

/* `shares` has a place for every index. A share that only another run has given is not also called missing.
 */
static void find_faults(fereg_result_list sorted, const fereg_shard *run, share_state *shares) {
    for (size_t i = 0; i < sorted.count; i++) {
        const fereg_shard *own = sorted.results[i]->shard;
        share_state *share = &shares[own->index];
        if (compare_runs(own, run) != 0) {
            share->has_fault[OF_ANOTHER_RUN] = true;
            continue;
        }
        share->has_fault[REPEATED] |= own->position <= share->position || share->has_ended;
        share->has_fault[CUT_SHORT] |= own->position - 1 > share->position;
        share->position = own->position;
        share->has_ended |= own->is_last;
    }
    for (share_state *share = shares + 1; share <= shares + run->filled; share++) {
        share->has_fault[MISSING] = share->position == 0 && !share->has_fault[OF_ANOTHER_RUN];
        share->has_fault[CUT_SHORT] |= share->position > 0 && !share->has_ended;
    }
}

enum { TO_RUN_AGAIN = FAULT_KINDS };

static bool is_listed(const share_state *shares, const fereg_shard *run, int index, int kind) {
    if (kind != TO_RUN_AGAIN)
        return shares[index].has_fault[kind];
    return index <= run->filled && (!shares[index].has_ended || shares[index].has_fault[CUT_SHORT]);
}

typedef struct {
    int count;
    char text[160]; /* as a job array is written: "2,5-7" */
} share_names;

static share_names name_shares(const share_state *shares, const fereg_shard *run, int kind) {
    share_names names = {0};
    for (int first = 1, last; first <= MAX_SHARES; first = last + 1) {
        last = first;
        if (!is_listed(shares, run, first, kind))
            continue;
        while (last < MAX_SHARES && is_listed(shares, run, last + 1, kind))
            last++;
        const size_t used = strlen(names.text), room = sizeof names.text - used;
        if (room < sizeof ",10000-10000,...") {
            snprintf(names.text + used, room, ",...");
            break;
        }
        snprintf(names.text + used, room, last > first ? "%s%d-%d" : "%s%d", used ? "," : "", first, last);
        names.count += last - first + 1;
    }
    return names;
}

static fereg_status refuse_faults(const share_state *shares, const fereg_shard *run, fereg_error *error) {
    static const char *const FAULTS[FAULT_KINDS] = {"missing", "cut short", "repeated",
                                                    "of another run, with other models, options or data"};
    char faults[sizeof error->message] = "";
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        const share_names names = name_shares(shares, run, kind);
        const size_t used = strlen(faults);
        if (names.count > 0)
            snprintf(faults + used, sizeof faults - used,
                     names.count == 1 ? "share %s is %s; " : "shares %s are %s; ", names.text, FAULTS[kind]);
    }
    if (!*faults)
        return FEREG_OK;
    const share_names again = name_shares(shares, run, TO_RUN_AGAIN);
    if (again.count == 0)
        return FAIL(error, FEREG_BAD_DATA, "%sgive each of one run's %d shares once", faults, run->count);
    if (again.count == 1)
        return FAIL(error, FEREG_BAD_DATA, "%srun --shard %s/%d again", faults, again.text, run->count);
    return FAIL(error, FEREG_BAD_DATA, "%srun --shard K/%d again for K = %s", faults, run->count, again.text);
}

static fereg_status join_shares(fereg_result_list list, fereg_error *error) {
    share_state *shares = calloc(MAX_SHARES + 1, sizeof *shares);
    if (!shares)
        return FAIL_NO_MEMORY(error);
    const fereg_shard *first_given = list.results[0]->shard;
    qsort((void *)list.results, list.count, sizeof(fereg_result *), by_run_and_share);
    const fereg_shard *run = commonest_run(list, first_given);
    find_faults(list, run, shares);
    const fereg_status status = refuse_faults(shares, run, error);
    free(shares);
    qsort((void *)list.results, list.count, sizeof(fereg_result *), by_job);
    return status;
}

/* ---- All files ---- */

static fereg_status put_in_order(fereg_result_list list, fereg_error *error) {
    size_t shared = 0;
    for (size_t i = 0; i < list.count; i++)
        shared += list.results[i]->shard != NULL;
    if (shared > 0 && shared < list.count)
        return FAIL(
            error, FEREG_BAD_DATA,
            "some results are shares of a run, and others are of another run, without --shard; join the "
            "shares first, with --report and --format json");
    if (shared > 0)
        TRY(join_shares(list, error));
    for (size_t i = 0; i < list.count; i++) {
        list.results[i]->model = i + 1;
        list.results[i]->shard = NULL;
    }
    return FEREG_OK;
}

/* A task that was killed leaves no file, or one that is cut short. The other files are read all the same, so
 * that the message can name every share to run again. */
static fereg_status read_files(const char *const *paths, size_t path_count, buffer *found,
                               fereg_error *error) {
    fereg_error first = {0}, of_shares;
    for (size_t i = 0; i < path_count; i++) {
        const fereg_status status = read_file(paths[i], found, error);
        if (status == FEREG_NO_MEMORY)
            return status;
        if (status != FEREG_OK && first.status == FEREG_OK)
            first = *error;
    }
    if (first.status == FEREG_OK && found->size == 0)
        return FAIL(error, FEREG_BAD_DATA, "there is no result in %s",
                    path_count != 1            ? "these files"
                    : strcmp(*paths, "-") == 0 ? "standard input"
                                               : *paths);
    if (first.status == FEREG_OK)
        return put_in_order(list_in(found), error);
    if (put_in_order(list_in(found), &of_shares) != FEREG_OK)
        return FAIL(error, first.status, "%s; %s", first.message, of_shares.message);
    return (*error = first).status;
}

fereg_status fereg_read_results(const char *const *paths, size_t path_count, fereg_result_list *list,
                                fereg_error *error) {
    buffer found = {0};
    fereg_status status = read_files(paths, path_count, &found, error);
    const fereg_result_list all = list_in(&found);
    *list = (fereg_result_list){0};
    if (status == FEREG_OK &&
        !(list->results = (fereg_result **)calloc(all.count + 1, sizeof(fereg_result *))))
        status = FAIL_NO_MEMORY(error);
    for (size_t i = 0; i < all.count; i++)
        if (status == FEREG_OK)
            list->results[list->count++] = all.results[i];
        else
            fereg_result_free(all.results[i]);
    buffer_free(&found);
    return status;
}

void fereg_result_list_free(fereg_result_list *list) {
    for (size_t i = 0; i < list->count; i++)
        fereg_result_free(list->results[i]);
    free((void *)list->results);
    *list = (fereg_result_list){0};
}
