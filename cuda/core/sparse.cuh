// Rows of S X, for a sparse S that all samples share:
//
//     (S X)[row] = Σ S[row][neighbour] · X[neighbour]
//
// A thread computes one vector of channels, for several rows or several samples at once. Their
// loads are then in flight together, and samples share each index and value.
#pragma once

#include "core/matrix.cuh"

enum REPR_C Degree { IRREGULAR = -1 };

// Compressed rows. A lattice needs neither the offsets nor the values. Rows are walked UNROLL
// entries at a time, which for a small fixed degree should be that degree.
template <class Index = unsigned, int UNROLL = 4>
struct REPR_C Sparse {
    const Index* indices;
    int degree;  // the length of every row, or IRREGULAR
    const unsigned* offsets;
    bool has_values;
    const float* values;
    float scale;  // the value of every entry, where they have no values of their own

    DEVICE int start(int row) const {
        return degree == IRREGULAR ? load_constant(offsets + row) : row * degree;
    }
};

// One multiply-add of 32-bit numbers that gives a 64-bit address. `stride` is below 2^30.
template <class Vector>
DEVICE Vector load_row(const float* first_row, unsigned row, unsigned stride) {
    const unsigned long long bytes = (unsigned long long)row * unsigned(stride * sizeof(float));
    return load(reinterpret_cast<const Vector*>(reinterpret_cast<const char*>(first_row) + bytes));
}

// sums[r][s] = row rows[r] of S X, where the channels in row 0 of X lie at inputs[r][s].
template <class Index, int UNROLL, class Vector, int ROWS, int SAMPLES>
DEVICE void sparse_rows(const Sparse<Index, UNROLL>& matrix, const int (&rows)[ROWS],
                        const float* const (&inputs)[ROWS][SAMPLES], int stride,
                        Vector (&sums)[ROWS][SAMPLES]) {
    const auto walk = [&](bool is_regular, bool has_values) {
        unsigned first[ROWS];
        int length[ROWS], longest = 0;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            first[r] =
                is_regular ? rows[r] * matrix.degree : load_constant(matrix.offsets + rows[r]);
            length[r] =
                is_regular ? matrix.degree : load_constant(matrix.offsets + rows[r] + 1) - first[r];
            longest = max(longest, length[r]);
        }
#pragma unroll(UNROLL)
        for (int entry = 0; entry < longest; ++entry) {
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                // Selects, since a branch would keep one row's loads from overlapping the next's.
                const bool exists = is_regular || ROWS == 1 || entry < length[r];
                const unsigned neighbour =
                    exists ? load_constant(matrix.indices + first[r] + entry) : 0;
                const float value = exists && has_values
                                        ? load_constant(matrix.values + first[r] + entry)
                                        : matrix.scale;
#pragma unroll
                for (int s = 0; s < SAMPLES; ++s) {
                    add_product(
                        sums[r][s], value,
                        exists ? load_row<Vector>(inputs[r][s], neighbour, stride) : Vector{});
                }
            }
        }
    };
    unrolled<ROWS, SAMPLES>([&](int r, int s) { sums[r][s] = {}; });
    // A kernel that meets its matrix only at run time still gets a loop of its own for lattices.
    if (matrix.degree != IRREGULAR && !matrix.has_values) {
        walk(true, false);
    } else {
        walk(matrix.degree != IRREGULAR, matrix.has_values);
    }
}
