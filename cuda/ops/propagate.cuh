// S X, as a source for `map`. The backward pass gives it Sᵀ, so nothing is ever scattered.
#pragma once

#include "core/sparse.cuh"

template <class Support>
struct REPR_C Propagate {
    Support support;
    Neighbours neighbours;

    DEVICE Propagate(Support support, Matrix input, Matrix segments = {})
        : support(support), neighbours{input, segments} {}
};

template <class Support, int ROWS, int SAMPLES>
DEVICE void read(const Propagate<Support>& source, int sample, const int (&rows)[ROWS], int column,
                 float4 (&values)[ROWS][SAMPLES]) {
    const auto neighbour = [&](int, int s, bool is_hub, unsigned row) {
        return source.neighbours.load(sample + s, is_hub, row, column);
    };
    sparse_rows(source.support, rows, neighbour, values);
}
