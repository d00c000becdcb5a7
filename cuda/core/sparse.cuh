// Rows of S X, for a sparse S that all samples share:
//
//     (S X)[row] = Σ S[row][neighbour] · X[neighbour]
//
// A thread computes one vector of channels, for several rows or several samples at once. Their
// loads are then in flight together, and samples share each index and value.
//
// A hub is a row that is too long for one thread. An earlier product sums its segments, and the
// hub's own entries name those sums; see codegen/src/segments.rs.
#pragma once

#include "core/matrix.cuh"

enum REPR_C Degree { IRREGULAR = -1 };

struct SparseRow {
    unsigned first;
    int length;
    bool is_hub;
};

// Compressed rows. A lattice needs neither the offsets nor the values. Rows are walked UNROLL
// entries at a time, which for a small fixed degree should be that degree.
template <class Index = unsigned, int UNROLL = 4>
struct REPR_C Sparse {
    const Index* indices;
    int degree;               // the length of every row, or IRREGULAR
    const unsigned* offsets;  // a hub's has its top bit set
    bool has_values;
    const float* values;
    float scale;  // the value of every entry, where they have no values of their own
    bool has_hubs;

    DEVICE SparseRow row(int index, bool is_regular) const {
        if (is_regular) return {unsigned(index) * degree, degree, false};
        const unsigned start = load_constant(offsets + index),
                       end = load_constant(offsets + index + 1);
        const unsigned hub = has_hubs ? 1u << 31 : 0;
        return {start & ~hub, int((end - start) & ~hub), (start & hub) != 0};
    }
};

// One multiply-add of 32-bit numbers that gives a 64-bit address. `stride` is below 2^30.
template <class Vector>
DEVICE Vector load_row(const float* first_row, unsigned row, unsigned stride) {
    const unsigned long long bytes = (unsigned long long)row * unsigned(stride * sizeof(float));
    return load(reinterpret_cast<const Vector*>(reinterpret_cast<const char*>(first_row) + bytes));
}

// sums[r][s] = row rows[r] of S X in sample s, where read(r, s, is_hub, index) gives the row of X,
// or of the segments' sums, that an entry names.
template <class Index, int UNROLL, class Read, class Vector, int ROWS, int SAMPLES>
DEVICE void sparse_rows(const Sparse<Index, UNROLL>& matrix, const int (&rows)[ROWS], Read read,
                        Vector (&sums)[ROWS][SAMPLES]) {
    const auto walk = [&](bool is_regular, bool has_values) {
        SparseRow own[ROWS];
        int longest = 0;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            own[r] = matrix.row(rows[r], is_regular);
            longest = max(longest, own[r].length);
        }
#pragma unroll(UNROLL)
        for (int entry = 0; entry < longest; ++entry) {
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                // Selects, since a branch would keep one row's loads from overlapping the next's.
                const bool exists = is_regular || ROWS == 1 || entry < own[r].length;
                const unsigned neighbour =
                    exists ? load_constant(matrix.indices + own[r].first + entry) : 0;
                const float value = exists && has_values
                                        ? load_constant(matrix.values + own[r].first + entry)
                                        : matrix.scale;
#pragma unroll
                for (int s = 0; s < SAMPLES; ++s) {
                    add_product(sums[r][s], value,
                                exists ? read(r, s, own[r].is_hub, neighbour) : Vector{});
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

// What the entries of a sparse matrix name: rows of the input, or for a hub its segments' sums.
struct REPR_C Neighbours {
    Matrix input, segments;  // with one stride

    DEVICE float4 load(int sample, bool is_hub, unsigned row, int column) const {
        const float* first = is_hub ? segments.at(sample, 0, column) : input.at(sample, 0, column);
        return load_row<float4>(first, row, input.stride);
    }
};
