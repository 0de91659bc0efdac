#include "report/shares.h"

#include "base/error.h"
#include "report/result.h"

#include <stdio.h>
#include <stdlib.h>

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

/* `shares` has a place for every index. A share that only another run has given is not also called
 * missing. */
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

fereg_status join_shares(fereg_result_list list, fereg_error *error) {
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
