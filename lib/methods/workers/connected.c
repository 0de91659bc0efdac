/* --connected keeps the rows in which workers and firms can be compared: the largest connected set, or the
 * leave-out set of Kline, Saggio and Sølvsten (2020).
 *
 * Workers and firms are the vertices of a bipartite graph, and matches its edges. Their effects can be
 * compared only within a connected component (Abowd, Creecy and Kramarz, 2002). The leave-out set must also
 * stay connected without any one worker, so it has no worker who is a cut vertex. Dropping those can split
 * the graph or make new ones, so the search repeats until it finds none.
 *
 * The back end builds the graph. One depth-first search on the host then finds its components and cut
 * vertices, as in Hopcroft and Tarjan (1973), with a stack of its own so that a long chain cannot overflow
 * the thread's. The rows that are left become the prepared problem, so every other method sees only them. */
#include "methods/method.h"
#include "methods/workers/careers.h"

#include <stdlib.h>

/* ---- The search, on the host ---- */

/* The careers, and then the firms. */
typedef struct {
    int64_t begin, end;    /* of its neighbours */
    int64_t next;          /* neighbour to visit */
    int64_t rows;          /* of a career */
    int32_t first_row;     /* likewise */
    int32_t visit, lowest; /* its number in the search, from 1, and the least that its subtree reaches */
    bool is_cut, is_gone;
} vertex;

typedef struct {
    int32_t careers, count, visits;
    vertex *vertices;
    int32_t *neighbours, *path;
} search;

typedef struct {
    int64_t rows;
    int32_t first_row, first_visit, last_visit;
} component;

static void link_vertices(search *graph, const int32_t *career, const int32_t *firm, int32_t matches) {
    vertex *firms = graph->vertices + graph->careers;
    for (int32_t match = 0; match < matches; match++) {
        graph->vertices[career[match]].end++;
        firms[firm[match]].end++;
    }
    int64_t taken = 0;
    for (vertex *each = graph->vertices; each < graph->vertices + graph->count; each++) {
        const int64_t degree = each->end;
        each->begin = each->end = taken;
        taken += degree;
    }
    for (int32_t match = 0; match < matches; match++) {
        graph->neighbours[graph->vertices[career[match]].end++] = graph->careers + firm[match];
        graph->neighbours[firms[firm[match]].end++] = career[match];
    }
}

static void fetch_graph(engine *on, const careers *found, search *graph) {
    const int32_t matches = found->matches.range;
    int32_t *career = fetch_ints(on, found->career, matches, 0);
    int32_t *firm = fetch_ints(on, found->graph.firm, matches, 0);
    int32_t *first_row = fetch_ints(on, found->graph.first_row, matches, 0);
    double *rows = fetch_doubles(on, found->graph.rows, matches, 0);
    if (!engine_failed(on))
        link_vertices(graph, career, firm, matches);
    for (int32_t match = 0; !engine_failed(on) && match < matches; match++) {
        vertex *worker = &graph->vertices[career[match]];
        worker->first_row =
            worker->rows > 0 ? (int32_t)smaller(worker->first_row, first_row[match]) : first_row[match];
        worker->rows += llround(rows[match]);
    }
    free(career);
    free(firm);
    free(first_row);
    free(rows);
}

static void enter(search *graph, int32_t number, int32_t depth, component *seen) {
    vertex *entered = &graph->vertices[number];
    graph->path[depth] = number;
    entered->visit = entered->lowest = seen->last_visit = ++graph->visits;
    entered->next = entered->begin;
    seen->rows += entered->rows;
    if (entered->rows > 0)
        seen->first_row = (int32_t)smaller(seen->first_row, entered->first_row);
}

/* From a firm, so that every worker has a parent: then one is a cut vertex if some subtree of it reaches no
 * higher. */
static component explore(search *graph, int32_t firm) {
    component seen = {.first_row = INT32_MAX, .first_visit = graph->visits + 1};
    enter(graph, firm, 0, &seen);
    for (int32_t depth = 0; depth >= 0;) {
        vertex *at = &graph->vertices[graph->path[depth]];
        if (at->next < at->end) {
            const int32_t number = graph->neighbours[at->next++];
            const vertex *neighbour = &graph->vertices[number];
            if (neighbour->visit > 0)
                at->lowest = (int32_t)smaller(at->lowest, neighbour->visit);
            else if (!neighbour->is_gone)
                enter(graph, number, ++depth, &seen);
        } else if (--depth >= 0) {
            vertex *parent = &graph->vertices[graph->path[depth]];
            parent->is_cut |= at->lowest >= parent->visit;
            parent->lowest = (int32_t)smaller(parent->lowest, at->lowest);
        }
    }
    return seen;
}

static component find_largest(search *graph) {
    component largest = {0};
    graph->visits = 0;
    for (vertex *each = graph->vertices; each < graph->vertices + graph->count; each++)
        each->visit = 0;
    for (int32_t firm = graph->careers; firm < graph->count; firm++) {
        if (graph->vertices[firm].visit > 0)
            continue;
        const component seen = explore(graph, firm);
        if (seen.rows > largest.rows || (seen.rows == largest.rows && seen.first_row < largest.first_row))
            largest = seen;
    }
    return largest;
}

/* Gives whether it has cut the largest component. */
static bool prune_once(search *graph, connected_set set) {
    const component largest = find_largest(graph);
    bool has_cut = false;
    for (vertex *worker = graph->vertices; worker < graph->vertices + graph->careers; worker++) {
        const bool is_inside = worker->visit >= largest.first_visit && worker->visit <= largest.last_visit;
        const bool cuts = is_inside && worker->is_cut && set == CONNECTED_LEAVE_OUT && !worker->is_gone;
        worker->is_gone |= !is_inside || cuts;
        has_cut |= cuts;
    }
    return has_cut;
}

static void fill_gone(const void *vertices, int64_t first, int64_t count, int32_t *out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = ((const vertex *)vertices)[first + i].is_gone;
}

/* 1 for each career outside the component with the most rows; of equals, the first in the file. For the
 * leave-out set, each worker without whom that component falls apart goes too, and all begins again. */
static ints prune_careers(scope *owner, const careers *found, connected_set set) {
    engine *on = owner->on;
    search graph = {.careers = found->graph.careers, .count = found->graph.careers + found->graph.firms};
    graph.vertices = host_array(on, graph.count, sizeof *graph.vertices);
    graph.neighbours = host_array(on, 2 * (int64_t)found->matches.range, sizeof *graph.neighbours);
    graph.path = host_array(on, graph.count, sizeof *graph.path);
    fetch_graph(on, found, &graph);
    for (bool has_cut = true; has_cut && can_go_on(on);)
        has_cut = prune_once(&graph, set);
    const ints gone = upload_codes(owner, &(code_source){fill_gone, graph.vertices, 2}, graph.careers);
    free(graph.vertices);
    free(graph.neighbours);
    free(graph.path);
    return gone;
}

/* ---- The rows that are left ---- */

static fereg_status narrow(prepared_problem **prepared, ints excluded, fereg_error *error) {
    prepared_problem *rest;
    TRY(prepared_subset(*prepared, excluded, &rest, error));
    prepared_free(*prepared);
    *prepared = rest;
    return FEREG_OK;
}

static ints flag_disconnected(scope *owner, const prepared_problem *prepared, connected_set set,
                              bool has_counts) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const careers found =
        find_careers(owner, prepared, has_counts ? prepared_given_weights(owner, prepared) : (doubles){0});
    const ints by_career = prune_careers(owner, &found, set);
    return gathered(owner, gathered(owner, by_career, found.career, found.matches.range),
                    found.matches.of_row, rows);
}

static ints flag_lone_workers(scope *owner, const prepared_problem *prepared) {
    const int64_t rows = prepared_facts(prepared)->rows;
    const device_factor workers = prepared_levels(prepared, WORKERS);
    const ints flags = new_ints(owner, rows);
    RUN(owner->on, flag_lone_rows, rows, workers.of_row,
        sum_by_level(owner, workers, (doubles){0}, (doubles){0}, rows), flags);
    return flags;
}

/* Singletons may hold a set together, so each time that some go, what is left is pruned again. */
static fereg_status prune(scope *scratch, prepared_problem **prepared, const problem *given,
                          connected_set set, fereg_error *error) {
    for (int64_t singletons = -1;
         prepared_facts(*prepared)->rows > 0 && prepared_facts(*prepared)->singletons > singletons;) {
        singletons = prepared_facts(*prepared)->singletons;
        TRY(narrow(prepared, flag_disconnected(scratch, *prepared, set, given->weights_are_counts), error));
        release_scope(scratch);
    }
    return FEREG_OK;
}

/* A subset's variant is its connected_set, with this added if workers with one row go although the problem
 * keeps its singletons. */
enum { WITHOUT_LONE_WORKERS = 1 << 8 };

/* The first pruning sees the singletons. A lone worker connects nothing, so none follows their going. */
static fereg_status prepare_connected(engine *on, problem *given, int variant, prepared_problem **made,
                                      int64_t *disconnected, fereg_error *error) {
    const bool keeps_singletons = given->keep_singletons;
    given->keep_singletons = true;
    fereg_status status = prepared_new(on, given, made, error);
    given->keep_singletons = keeps_singletons;
    TRY(status);

    scope scratch = {on};
    status = prune(&scratch, made, given, (connected_set)(variant & ~WITHOUT_LONE_WORKERS), error);
    *disconnected = prepared_facts(*made)->excluded;
    if (status == FEREG_OK && variant & WITHOUT_LONE_WORKERS && prepared_facts(*made)->rows > 0)
        status = narrow(made, flag_lone_workers(&scratch, *made), error);
    release_scope(&scratch);
    if (status != FEREG_OK)
        prepared_free(*made);
    return status;
}

static row_subset choose_set(const model_options *options) {
    const bool drops_lone_workers = has_option(options, "decompose") && options->keep_singletons;
    return (row_subset){prepare_connected,
                        (int)options->connected | (drops_lone_workers ? WITHOUT_LONE_WORKERS : 0),
                        options->connected == CONNECTED_LARGEST ? "largest connected set" : "leave-out set"};
}

static bool imply_set(model_options *options, region **memory) {
    (void)memory;
    options->connected = (connected_set)option_number(options, "connected", CONNECTED_ANY);
    return true;
}

static bool is_asked(const model *parsed) {
    return parsed->options.connected != CONNECTED_ANY;
}

static const option_row OPTIONS[] = {{"connected", "SET",
                                      "keep the largest or the leave-out set of workers and firms",
                                      set_choice, BY_NAME, .choices = WORDS("", "largest", "leave-out")},
                                     {0}};

const method CONNECTED_SET = {ROWS_STAGE,         "--connected",       OPTIONS, is_asked, NEEDS_TWO_EFFECTS,
                              .imply = imply_set, .subset = choose_set};
