#include "methods/linear/coefficients.h"

#include "base/error.h"

#include <string.h>

/* With centred columns y - m_y = a + (x - m_x) b, so the user's intercept is a + m_y - m_x b. */
static matrix uncentred_coefficients(estimation *work, const regression *solved) {
    column_list kept = solved->regressors.kept;
    matrix map = coefficients_of_basis(work, &solved->regressors);
    for (int i = 1; has_intercept(work, solved) && i < map.rows; i++)
        add_multiple(row_of(map, 0), -shift_of(work, kept.at[i]), row_of(map, i));
    return map;
}

/* A dummy of sunab() that the omitted column depends on, or -1. The omitted column is its regression on the
 * kept ones, in which a dummy that plays no part has only rounding. */
static int dummy_behind(const estimation *work, const basis *kept, int omitted) {
    const double least_share = 1e-6;
    if (work->request->columns[omitted].cohort)
        return work->request->columns[omitted].cohort->weight > 0 ? omitted : -1;
    for (int j = 0; j < kept->kept.count && !is_absorbed(work, omitted); j++) {
        const int column = kept->kept.at[j];
        double slope = 0;
        for (int i = j; work->request->columns[column].cohort && i < kept->kept.count; i++)
            slope += CELL(kept->coordinates, i, omitted) * CELL(kept->recipe, i, j);
        if (slope * slope * CELL(work->products, column, column) >
            least_share * CELL(work->products, omitted, omitted))
            return column;
    }
    return -1;
}

/* Omitting one of a collinear set would change the meaning of the cohorts' dummies in it, whichever it is. */
static fereg_status check_cohorts(const estimation *work, const regression *solved, int omitted) {
    const int dummy = dummy_behind(work, &solved->regressors, omitted);
    if (dummy < 0)
        return FEREG_OK;
    if (dummy != omitted)
        return FAIL(
            work->error, FEREG_BAD_DATA,
            "sunab() is not identified: %s is collinear with its dummies, such as %s; leave that term out, "
            "or with --if the times that have no controls",
            name_of(work, omitted), name_of(work, dummy));
    return FAIL(
        work->error, FEREG_BAD_DATA,
        "sunab() is not identified: its dummy %s is collinear with the effects or the other regressors. Once "
        "singletons and separated rows are gone, each cohort needs rows in a reference period, and each time "
        "needs controls; change ref.p or ref.c, or leave out that cohort or time with --if",
        name_of(work, dummy));
}

/* Lists the kept columns in the request's order, and names the others. */
static fereg_status order_columns(estimation *work, const regression *solved, column_list *ordered,
                                  matrix *to_columns, fereg_result *result) {
    column_list kept = solved->regressors.kept;
    int size = work->request->column_count;
    int *place = algebra_alloc(work->scratch, size, sizeof *place); /* in `kept`, from 1 */
    const char **omitted = algebra_alloc(work->lasting, size, sizeof *omitted);
    fereg_term_parts *omitted_parts = algebra_alloc(work->lasting, size, sizeof *omitted_parts);
    *ordered = (column_list){.at = algebra_alloc(work->scratch, kept.count, sizeof(int))};
    const matrix map = uncentred_coefficients(work, solved);
    TRY(check_memory(work));
    for (int i = 0; i < kept.count; i++)
        place[kept.at[i]] = i + 1;

    result->omitted = omitted;
    result->omitted_parts = omitted_parts;
    result->omitted_count = 0;
    for (int j = 0; j < size; j++) {
        if (place[j] > 0) {
            ordered->at[ordered->count++] = j;
        } else if (j != work->outcome && role_of(work, j) != COLUMN_INSTRUMENT) {
            TRY(check_cohorts(work, solved, j));
            omitted_parts[result->omitted_count] = work->request->columns[j].parts;
            omitted[result->omitted_count++] = name_of(work, j);
        }
    }
    *to_columns = map;
    if (memcmp(ordered->at, kept.at, (size_t)kept.count * sizeof *kept.at) == 0)
        return FEREG_OK;
    *to_columns = zero_matrix(work->scratch, kept.count, kept.count);
    for (int i = 0; i < to_columns->rows; i++)
        add_multiple(row_of(*to_columns, i), 1, row_of(map, place[ordered->at[i]] - 1));
    return check_memory(work);
}

static const model_column *column_at(const estimation *work, column_list ordered, int place) {
    return &work->request->columns[ordered.at[place]];
}

static const cohort_period *averaged_cohort(const model_column *column) {
    return column->cohort && column->cohort->is_averaged ? column->cohort : NULL;
}

/* The end of the run of columns, from `first` on, that make one reported coefficient. */
static int end_of_average(const estimation *work, column_list ordered, int first) {
    const cohort_period *cohort = averaged_cohort(column_at(work, ordered, first));
    int end = first + 1;
    for (; cohort && end < ordered.count; end++) {
        const cohort_period *next = averaged_cohort(column_at(work, ordered, end));
        if (!next || next->period != cohort->period)
            break;
    }
    return end;
}

static void name_coefficients(const estimation *work, column_list ordered, coefficient_list *listed) {
    for (int first = 0; first < ordered.count; first = end_of_average(work, ordered, first)) {
        const model_column *column = column_at(work, ordered, first);
        if (column->role == COLUMN_INTERCEPT)
            listed->intercept = listed->count;
        listed->table[listed->count++] =
            (fereg_coefficient){.term = averaged_cohort(column) ? column->cohort->average_name : column->name,
                                .family = column->family,
                                .level = column->level,
                                .reference = column->reference,
                                .part_count = column->parts.part_count,
                                .parts = column->parts.parts};
    }
}

/* Each cohort counts by its weighted rows in the period, and each period in the ATT likewise. */
static void weigh_cohorts(estimation *work, column_list ordered, coefficient_list *listed) {
    listed->averaging = zero_matrix(work->scratch, listed->count, ordered.count);
    matrix treated = zero_matrix(work->scratch, 1, listed->count);
    double all_treated = 0;
    for (int row = 0, first = 0; row < treated.columns; row++) {
        const cohort_period *cohort = averaged_cohort(column_at(work, ordered, first));
        double total = 0;
        for (int end = end_of_average(work, ordered, first); first < end; first++)
            total += CELL(listed->averaging, row, first) =
                cohort ? column_at(work, ordered, first)->cohort->weight : 1;
        scale_matrix(row_of(listed->averaging, row), 1 / total);
        if (cohort && cohort->period >= 0)
            all_treated += CELL(treated, 0, row) = total;
    }
    if (all_treated > 0) {
        scale_matrix(treated, 1 / all_treated);
        listed->treated = treated;
    }
}

static bool has_cohorts(const estimation *work, column_list ordered) {
    for (int i = 0; i < ordered.count; i++)
        if (averaged_cohort(column_at(work, ordered, i)))
            return true;
    return false;
}

matrix averaged(algebra *memory, const coefficient_list *listed, matrix by_kept_column) {
    return listed->averaging.cells ? product(memory, listed->averaging, by_kept_column) : by_kept_column;
}

static fereg_status find_estimates(estimation *work, const regression *solved, column_list ordered,
                                   double *by_column, coefficient_list *listed) {
    matrix values = product(work->scratch, listed->to_columns, outcome_coordinates(work, solved));
    for (int i = 0; i < values.rows; i++) {
        if (role_of(work, ordered.at[i]) == COLUMN_INTERCEPT)
            CELL(values, i, 0) += shift_of(work, work->outcome);
        by_column[ordered.at[i]] = CELL(values, i, 0);
    }
    values = averaged(work->scratch, listed, values);
    for (int i = 0; i < values.rows; i++)
        listed->table[i].estimate = CELL(values, i, 0);
    return check_memory(work);
}

fereg_status list_coefficients(estimation *work, const regression *solved, double *by_column,
                               coefficient_list *listed, fereg_result *result) {
    const int room = solved->regressors.kept.count + 1; /* for append_constant */
    column_list ordered;
    *listed = (coefficient_list){.table = algebra_alloc(work->lasting, room, sizeof *listed->table),
                                 .intercept = -1,
                                 .lacks_error = algebra_alloc(work->scratch, room, sizeof(bool))};
    TRY(order_columns(work, solved, &ordered, &listed->to_columns, result));
    name_coefficients(work, ordered, listed);
    if (has_cohorts(work, ordered))
        weigh_cohorts(work, ordered, listed);
    listed->map = averaged(work->scratch, listed, listed->to_columns);
    return find_estimates(work, solved, ordered, by_column, listed);
}

static double mean_of_column(const estimation *work, int column) {
    return work->request->means ? work->request->means[column] : shift_of(work, column);
}

fereg_status append_constant(estimation *work, const regression *solved, coefficient_list *listed) {
    const column_list kept = solved->regressors.kept;
    const matrix of_kept = coefficients_of_basis(work, &solved->regressors);
    listed->map = listed->to_columns = with_constant(work, listed->to_columns);
    TRY(check_memory(work));
    const matrix last = row_of(listed->map, kept.count), coordinates = outcome_coordinates(work, solved);
    for (int i = 0; i < kept.count; i++)
        add_multiple(last, -mean_of_column(work, kept.at[i]), row_of(of_kept, i));
    double estimate = mean_of_column(work, work->outcome);
    for (int i = 0; i < kept.count; i++)
        estimate += CELL(last, 0, i) * CELL(coordinates, i, 0);
    listed->intercept = listed->count++;
    listed->table[listed->intercept] = (fereg_coefficient){.term = "(Intercept)", .estimate = estimate};
    listed->ends_with_constant = true;
    return FEREG_OK;
}
