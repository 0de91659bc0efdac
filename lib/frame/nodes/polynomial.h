/* scale() and poly(): the polynomials in x that are orthonormal over the rows that pass the filter and have
 * an x, each repeated by its frequency weight. With q(-1) = 0 and q(0) = 1, they follow from
 *
 *   norm(k+1) q(k+1) = (x - centre(k)) q(k) - norm(k) q(k-1)
 *
 * where centre(k) is the mean of x q(k)^2, and norm(k+1) gives q(k+1) a mean square of 1. scale() is q(1)
 * with a variance of 1; R's poly() is q(k) with a sum of squares of 1. */
#ifndef FEREG_FRAME_NODES_POLYNOMIAL_H
#define FEREG_FRAME_NODES_POLYNOMIAL_H

typedef struct polynomial {
    int degree;
    double multiple; /* of q(degree), which gives the column */
    struct {
        double centre, norm;
    } at[];
} polynomial;

static inline double polynomial_at(const polynomial *of, double x) {
    double earlier = 0, value = 1;
    for (int k = 0; k < of->degree; k++) {
        const double next = ((x - of->at[k].centre) * value - of->at[k].norm * earlier) / of->at[k + 1].norm;
        earlier = value;
        value = next;
    }
    return value;
}

#endif
