// A Bᵀ on the tensor cores, for a warp that holds both matrices.
//
// The result lies in the lanes just as an operand does, and the next product sums over its columns.
// So a graph layer alternates between a sample's matrix and its transpose, and moves no value from
// one lane to another:
//
//     S X     = multiply(S, Xᵀ)       [node, channel]
//     (Z W)ᵀ  = multiply(Wᵀ, Z)       [channel, node]
//     Xᵀ G    = multiply(Xᵀ, Gᵀ)      a weight's gradient
#pragma once

#include "warp/fragments.cuh"

// A square of a result, in float32.
struct Sums {
    float2 pairs[4] = {};

    // Calls visit(value, row, column) on this lane's values, for square (i, j).
    template <class Visit>
    DEVICE void for_each(int i, int j, Visit visit) {
        unrolled<4, 1>([&](int p, int) {
            visit(pairs[p].x, pair_row(i, p), pair_column(j, p));
            visit(pairs[p].y, pair_row(i, p), pair_column(j, p) + 1);
        });
    }
};

// Adds the i-th row of squares of A Bᵀ.
template <class A, class B>
DEVICE void warp_add_row(Sums (&sums)[B::DOWN], const A& a, int i, const B& b) {
    static_assert(A::COLUMNS == B::COLUMNS, "the product sums over the columns of both");
#pragma unroll
    for (int k = 0; k < A::ACROSS; ++k) {
        if (!a.has(i, k)) continue;
        const uint4 square = a.square(i, k);
        const unsigned left[] = {square.x, square.y, square.z, square.w};
#pragma unroll
        for (int j = 0; j < B::DOWN; ++j) {
            const uint4 right = b.square(j, k);
            float2* c = sums[j].pairs;
            warp_mma_float16(c[0].x, c[0].y, c[1].x, c[1].y, left, {right.x, right.z});
            if (16 * j + 8 >= B::ROWS) continue;
            warp_mma_float16(c[2].x, c[2].y, c[3].x, c[3].y, left, {right.y, right.w});
        }
    }
}

// Each step is called with (sums, i, j) before the square is rounded to half precision.
template <class A, class B, class... Steps>
DEVICE Fragments<A::ROWS, B::ROWS> multiply(const A& a, const B& b, Steps... steps) {
    Fragments<A::ROWS, B::ROWS> result;
#pragma unroll
    for (int i = 0; i < A::DOWN; ++i) {
        Sums sums[B::DOWN];
        warp_add_row(sums, a, i, b);
#pragma unroll
        for (int j = 0; j < B::DOWN; ++j) {
            (steps(sums[j], i, j), ...);
            const auto pair = [&](int p) {
                return pack_halves(sums[j].pairs[p].x, sums[j].pairs[p].y);
            };
            result.squares[i][j] = {pair(0), pair(1), pair(2), pair(3)};
        }
    }
    return result;
}

DEVICE auto times(float factor) {
    return [=](Sums& sums, int i, int j) {
        sums.for_each(i, j, [&](float& value, int, int) { value *= factor; });
    };
}

// The bias is padded with zeros to whole squares.
DEVICE auto plus_bias(const float* bias, bool channels_are_rows) {
    return [=](Sums& sums, int i, int j) {
        sums.for_each(i, j, [&](float& value, int row, int column) {
            value += load(bias + (channels_are_rows ? row : column));
        });
    };
}

template <class Any>
DEVICE auto plus(float factor, const Any& addend) {
    return [&addend, factor](Sums& sums, int i, int j) {
        const uint4 square = addend.square(i, j);
        const unsigned pairs[] = {square.x, square.y, square.z, square.w};
        unrolled<4, 1>([&](int p, int) {
            const float2 values = unpack_halves(pairs[p]);
            add_product(sums.pairs[p].x, factor, values.x);
            add_product(sums.pairs[p].y, factor, values.y);
        });
    };
}

// Writes the result, or its transpose, in float32.
DEVICE auto stored_in(const Matrix& matrix, bool is_transposed) {
    return [=](Sums& sums, int i, int j) {
        sums.for_each(i, j, [&](float& value, int down, int across) {
            const int row = is_transposed ? across : down, column = is_transposed ? down : across;
            if (row < matrix.rows && column < matrix.columns) store(matrix.at(row, column), value);
        });
    };
}
