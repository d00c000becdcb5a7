// Activations, and the threads that work on them.
//
// Shapes are plain values, not template arguments. An op-by-op kernel gets them at run time. A
// fused kernel passes literals, and since every function is inlined, the same code then compiles
// to unrolled loops with constant offsets and no bounds checks.
#pragma once

#include "core/quad.cuh"

constexpr int WARP = 32;

DEVICE int divide_up(int count, int size) { return (count + size - 1) / size; }

// Whether `index` < `limit`, for an index in a group of `granule` that starts below the limit.
// With a constant limit that whole groups fill, the test compiles to nothing.
DEVICE bool within(int index, int limit, int granule) {
    return limit % granule == 0 || index < limit;
}

// The nearest index that is `within` the limit, for a load whose result will be discarded.
DEVICE int clamped(int index, int limit, int granule) {
    return within(index, limit, granule) ? index : limit - 1;
}

// Calls visit(i, j) for each place in an array of registers.
template <int ROWS, int COLUMNS, class Visit>
DEVICE void unrolled(Visit visit) {
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j) visit(i, j);
    }
}

// The threads that share an op, and this thread's place among them.
struct Threads {
    int index, count;

    // Calls visit(item) for this thread's share of `items`. Neighbours take neighbouring items.
    template <class Visit>
    DEVICE void for_each(int items, Visit visit) const {
        for (int first = 0; first < items; first += count) {
            if (first + index < items) visit(first + index);
        }
    }
};

// The remainder changes nothing, but tells the compiler the index's range.
DEVICE Threads block_threads(int count) { return {int(threadIdx.x % count), count}; }

DEVICE Threads grid_threads() {
    return {int(blockIdx.x * blockDim.x + threadIdx.x), int(gridDim.x * blockDim.x)};
}

DEVICE int lane() { return threadIdx.x % WARP; }

// The matrices of several samples, one below another, in global or shared memory. Each row is
// padded with zeros to whole quads.
struct REPR_C Matrix {
    float* data;
    int rows;  // of one sample
    int columns;
    int stride;

    DEVICE int quads() const { return divide_up(columns, 4); }

    // `row` counts through all samples.
    DEVICE float* at(int row, int column) const { return data + (long long)row * stride + column; }

    DEVICE float* at(int sample, int row, int column) const {
        return at(sample * rows + row, column);
    }

    // A function from a row to its quad at `column`.
    DEVICE auto reader(int column) const {
        return [matrix = *this, column](int row) { return load_quad(matrix.at(row, column)); };
    }

    // What lies below and to the right of a corner.
    DEVICE Matrix from(int row, int column) const {
        return {at(row, column), rows, columns - column, stride};
    }
};
