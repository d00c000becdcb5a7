// S X, as a source for `map`. The backward pass gives it Sᵀ, so nothing is ever scattered.
#pragma once

#include "core/sparse.cuh"

template <class Support>
struct REPR_C Propagate {
    Support support;
    Matrix input;

    DEVICE Propagate(Support support, Matrix input) : support(support), input(input) {}
};

template <class Support, int ROWS, int SAMPLES>
DEVICE void read(const Propagate<Support>& source, int sample, const int (&rows)[ROWS], int column,
                 float4 (&values)[ROWS][SAMPLES]) {
    const float* inputs[ROWS][SAMPLES];
    unrolled<ROWS, SAMPLES>(
        [&](int r, int s) { inputs[r][s] = source.input.at(sample + s, 0, column); });
    sparse_rows(source.support, rows, inputs, source.input.stride, values);
}
