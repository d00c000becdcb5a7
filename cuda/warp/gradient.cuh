// A warp's sum of Xᵀ G over its samples, where both have a row for each channel. A bias's gradient
// has Ones for X. At the end of the kernel the warps' sums are added up in their order.
#pragma once

#include "warp/product.cuh"

// `sums` holds a matrix for each warp. The result is packed like a weight.
DEVICE void threadblock_sum_warps(Threads threads, const Matrix& sums, float* to) {
    __syncthreads();
    threads.for_each(sums.rows * sums.quads(), [&](int item) {
        float4 sum = {};
        for (int warp = 0; warp < threads.count / WARP; ++warp) {
            sum = sum + load_quad(sums.at(warp, item / sums.quads(), 4 * (item % sums.quads())));
        }
        store_quad(to + 4 * item, sum);
    });
    __syncthreads();
}

DEVICE Matrix of_this_warp(const Matrix& sums) {
    return {sums.at(threadIdx.x / WARP, 0, 0), sums.rows, 4 * sums.quads(), sums.stride};
}

// In registers.
template <int INPUTS, int OUTPUTS>
struct WarpGradient : Shape<INPUTS, OUTPUTS> {
    Sums sums[WarpGradient::DOWN][WarpGradient::ACROSS];

    template <class X, class G>
    DEVICE void add(const X& x, const G& g) {
        unrolled<X::DOWN, 1>([&](int i, int) { warp_add_row(sums[i], x, i, g); });
    }

    // No warp may still need what `scratch` held.
    DEVICE void threadblock_write(Threads threads, float* to, const Matrix& scratch) {
        const auto write = stored_in(of_this_warp(scratch), false);
        unrolled<WarpGradient::DOWN, WarpGradient::ACROSS>(
            [&](int i, int j) { write(sums[i][j], i, j); });
        threadblock_sum_warps(threads, scratch, to);
    }
};

// In shared memory, for a thin matrix, of which most lanes would hold nothing.
struct ThinGradient {
    Matrix sums;

    DEVICE void threadblock_clear(Threads threads) const {
        threads.for_each(threads.count / WARP * sums.rows * sums.stride,
                         [&](int i) { store(sums.data + i, 0.0f); });
    }

    template <class X, class G>
    DEVICE void add(const X& x, const G& g) const {
        const Matrix own = of_this_warp(sums);
        unrolled<X::DOWN, 1>([&](int i, int) {
            Sums terms[G::DOWN];
            warp_add_row(terms, x, i, g);
            unrolled<G::DOWN, 4>([&](int j, int p) {
                if (pair_row(i, p) >= X::ROWS || pair_column(j, p) >= G::ROWS) return;
                float2* sum = reinterpret_cast<float2*>(own.at(pair_row(i, p), pair_column(j, p)));
                const float2 before = load(sum), term = terms[j].pairs[p];
                store(sum, {before.x + term.x, before.y + term.y});
            });
        });
    }

    DEVICE void threadblock_write(Threads threads, float* to) const {
        threadblock_sum_warps(threads, sums, to);
    }
};
