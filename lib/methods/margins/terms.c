#include "methods/margins/terms.h"

#include <math.h>
#include <stdlib.h>

static int64_t rows_used(const model_fit *fit) {
    return prepared_facts(fit->used)->rows;
}

static bool is_wanted(const term_cursor *cursor, const regressor *column) {
    const node *numbers = *column->inputs;
    if (cursor->along)
        return numbers && !is_factor(numbers) && reads_column(numbers, cursor->along->nodes);
    for (int i = 0; i < cursor->read.count; i++)
        if (regressor_reads(column, cursor->read.at[i].column))
            return true;
    return false;
}

static void load_term(const term_cursor *cursor, const regressor *column, scope *owner, loaded_term *loaded) {
    model_fit *fit = cursor->fit;
    region *memory = NULL;
    term_sources sources;
    if (!vary_term(fit->request.rows, column, cursor->settings, cursor->along, &memory, &sources)) {
        fit->scratch.failed = true;
        sources = (term_sources){0};
    }
    loaded->levels =
        sources.codes ? prepared_upload_codes(owner, fit->used, sources.codes) : (device_factor){.range = 1};
    loaded->numbers = sources.numbers ? prepared_upload(owner, fit->used, sources.numbers) : (doubles){0};
    region_free(memory);
}

bool load_next_term(term_cursor *cursor, scope *owner, loaded_term *loaded) {
    const estimate_request *request = &cursor->fit->request;
    while (cursor->next <= request->listed->exogenous + request->listed->endogenous) {
        const node *room[2];
        const regressor column = cursor->next == OFFSET_COLUMN ? offset_as_regressor(request->rows, room)
                                                               : request->listed->columns[cursor->next];
        *loaded =
            (loaded_term){cursor->next, .count = column.dummy.codes ? column.dummy.codes->range - 1 : 1};
        cursor->next += loaded->count;
        if (is_wanted(cursor, &column)) {
            load_term(cursor, &column, owner, loaded);
            return true;
        }
    }
    return false;
}

void add_to_predictor(const model_fit *fit, const loaded_term *loaded, double multiple, doubles sums) {
    scope scratch = {prepared_engine(fit->used)};
    double *coefficients = host_array(scratch.on, loaded->count + 2, sizeof *coefficients);
    if (!coefficients)
        return;
    for (int j = 0; j < loaded->count; j++)
        coefficients[j] = loaded->first == OFFSET_COLUMN ? 1 : fit->column_coefficients[loaded->first + j];
    RUN(scratch.on, add_looked_up, rows_used(fit), sums, multiple, loaded->numbers,
        .table = upload_array(&scratch, coefficients, loaded->count + 2), .column = loaded->levels.of_row);
    free(coefficients);
    release_scope(&scratch);
}

void sum_columns(const model_fit *fit, const loaded_term *loaded, doubles weights, double multiple,
                 double *sums) {
    scope scratch = {prepared_engine(fit->used)};
    double *found = host_array(scratch.on, loaded->count + 2, sizeof *found);
    if (!found)
        return;
    engine_download(scratch.on, found,
                    sum_by_level(&scratch, loaded->levels, weights, loaded->numbers, rows_used(fit)).at,
                    (size_t)loaded->levels.range * sizeof *found);
    for (int j = 0; j < loaded->count; j++)
        sums[loaded->first + j] += multiple * found[j];
    if (found[loaded->count + 1] != 0)
        sums[OFFSET_COLUMN] = NAN;
    free(found);
    release_scope(&scratch);
}

/* A coefficient has the very name of its column. Those of sunab() have none, and no margin moves them. */
matrix on_coefficients(model_fit *fit, const double *by_column) {
    const coefficient_list *listed = &fit->model.listed;
    const matrix gradient = zero_matrix(&fit->scratch, 1, listed->count);
    for (int i = 0, next = 1; i < gradient.columns; i++) {
        int j = next;
        while (j < fit->request.column_count && fit->columns[j].name != listed->table[i].term)
            j++;
        if (j < fit->request.column_count) {
            CELL(gradient, 0, i) = by_column[j];
            next = j + 1;
        }
    }
    return gradient;
}

static const char *place_of(model_fit *fit, const fereg_margin *margin) {
    const char *text = !margin->at_column ? ""
                       : margin->at_level
                           ? region_printf(&fit->memory, " at %s=%s", margin->at_column, margin->at_level)
                           : region_printf(&fit->memory, " at %s=%g", margin->at_column, margin->at);
    return text ? text : "";
}

fereg_status check_margin(model_fit *fit, const margin_request *asked, double *gradient) {
    const fereg_coefficient *effect = &asked->reported->effect;
    const matrix row = {gradient, 1, fit->request.column_count, fit->request.column_count};
    TRY(check_memory(&fit->work));
    TRY(engine_check(prepared_engine(fit->used), &fit->error));
    if (!isfinite(effect->estimate) || !is_finite_matrix(row))
        return FAIL(
            &fit->error, FEREG_BAD_DATA,
            "the margin of %.100s%.150s is not defined: in some row, a term has no finite value or "
            "derivative there, as log() has none at 0 and ntile() none but the data's, or has a level "
            "that no row used has",
            effect->term, place_of(fit, asked->reported));
    if (is_derivative(asked) && !asked->reported->at_column && sum_of_squares(row) == 0)
        return FAIL(&fit->error, FEREG_BAD_DATA,
                    "the terms that read %.100s are steps, which have no slope; make the step a column with "
                    "--define, and ask for the margins of that",
                    effect->term);
    return FEREG_OK;
}
