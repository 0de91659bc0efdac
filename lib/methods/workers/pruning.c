/* A depth-first search on the host, as Hopcroft and Tarjan's for cut vertices, with a stack of its own. */
#include "methods/workers/pruning.h"

#include <stdlib.h>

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

ints prune_careers(scope *owner, const careers *found, connected_set set) {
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
