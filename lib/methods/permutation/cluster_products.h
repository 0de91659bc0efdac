/* All that a fit needs of each cluster, where whole clusters are dealt.
 *
 * Let T be the regressors that read the dealt column, Z all others with the effects' dummies, and y what Z
 * leaves of the outcome. Within a cluster, each column of T is one of a few *pieces* times a factor, as its
 * value_table has it, and the cluster's value chooses both. M_g holds the weighted cross-products in cluster
 * g of the pieces, y and Z, whose columns are numbered in that order. It is sparse, since a cluster meets few
 * levels. The largest effect that is nested in the clusters is removed from it, and has no columns. */
#ifndef FEREG_METHODS_PERMUTATION_CLUSTER_PRODUCTS_H
#define FEREG_METHODS_PERMUTATION_CLUSTER_PRODUCTS_H

#include "methods/permutation/run.h"

typedef struct {
    int32_t column, end; /* of its entries */
    double squares;      /* before the nested effect was removed */
} sparse_row;

typedef struct {
    int32_t column;
    double value;
} sparse_entry;

/* M_g. Its first rows are those of the pieces and y, in order. It has none if the model lacks the cluster. */
typedef struct {
    int size;
    sparse_row *rows; /* from malloc, with the entries behind them */
    sparse_entry *entries;
} sparse_matrix;

typedef struct {
    sparse_matrix *of_unit;
    int *first_piece;  /* of each column of T, and then `outcome` */
    int outcome, size; /* y's column, and the number of all */
    int regressors;    /* in Z, without those that are collinear */
    double variance;   /* y'Wy over the rows */
} cluster_products;

/* Whether they, and `more_bytes`, fit in memory and cost less than sweeps. The run has tables. */
bool products_pay(const permutation_run *run, double more_bytes);

/* Replaces the kept residual. The caller frees `made`, which starts as zero, also after a failure. */
fereg_status find_cluster_products(const permutation_run *run, cluster_products *made);
void free_cluster_products(const permutation_run *run, cluster_products *made);

#endif
