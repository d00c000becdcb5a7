// Register tiles for the FMA units, in float32.
//
// Shared memory delivers 32 values a cycle to a multiprocessor that can do 128 FMAs, so both tiles
// are about reuse: every value is loaded as part of a quad, is used several times from registers,
// and is broadcast to the lanes that need it too.
#pragma once

#include "core/weights.cuh"

// This lane's place in a warp laid out as rows of `across` lanes. Two bits of the lane's number
// trade places, so that each four lanes cover 2 × 2 places and read both operands in pairs. Eight
// lanes still write to eight different groups of banks, since rows are an odd number of quads
// apart.
DEVICE int interleaved_lane(int across) {
    if (across != 4 && across != 8) return lane();
    const int other = across == 8 ? 3 : 4, differs = (lane() ^ lane() >> other) & 1;
    return lane() ^ (differs | differs << other);
}

// A warp's part of X W. Each lane holds ROWS × QUADS quads, and LANES_ACROSS lanes span the width.
// With 8 × 1 quads, 12 loads feed 128 FMAs.
template <int ROWS_, int QUADS_, int LANES_ACROSS_>
struct FmaTile {
    static constexpr int ROWS = ROWS_, QUADS = QUADS_;
    static constexpr int LANES_ACROSS = LANES_ACROSS_, LANES_DOWN = WARP / LANES_ACROSS;
    static constexpr int HEIGHT = ROWS * LANES_DOWN, WIDTH = 4 * QUADS * LANES_ACROSS;

    float4 sums[ROWS][QUADS] = {};

    DEVICE static int place_in_warp() { return interleaved_lane(LANES_ACROSS); }
    DEVICE static int row(int r) { return place_in_warp() / LANES_ACROSS + r * LANES_DOWN; }
    DEVICE static int column(int q) {
        return 4 * (place_in_warp() % LANES_ACROSS + q * LANES_ACROSS);
    }

    // left[r] is where this lane's row r starts.
    DEVICE void warp_add(const float* const (&left)[ROWS], const Weights& weights, int first_column,
                         int depth) {
        const auto add_step = [&](int k, int terms) {
            float4 right[QUADS][4];
#pragma unroll
            for (int q = 0; q < QUADS; ++q) {
                const int own = first_column + column(q);
                weights.load_block(k, within(own, weights.columns(), WIDTH) ? own : 0, right[q]);
            }
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                float4 x = load_quad(left[r] + k);
#pragma unroll
                for (int i = 0; i < 4; ++i) {
#pragma unroll
                    for (int q = 0; q < QUADS; ++q) {
                        if (i < terms) add_product(sums[r][q], element(x, i), right[q][i]);
                    }
                }
            }
        };
#pragma unroll(QUADS == 1 ? 4 : 2)
        for (int step = 0; step < depth / 4; ++step) add_step(4 * step, 4);
        if (depth % 4 != 0) add_step(depth / 4 * 4, depth % 4);
    }
};

// One thread's part of Xᵀ G: INPUT_QUADS quads of X's columns by QUADS quads of G's, a row at a
// time. A thread's quads lie `teams` apart, so that neighbouring threads read neighbouring quads.
template <int INPUT_QUADS_, int QUADS_>
struct FmaGradientTile {
    static constexpr int INPUT_QUADS = INPUT_QUADS_, QUADS = QUADS_, LOADED_QUADS = QUADS;
    // The threads that share a tile, the quads it spans, and the rows that it takes in a step.
    static constexpr int TEAM = 1, HEIGHT = INPUT_QUADS, WIDTH = QUADS, DEPTH = 1, LOADED_ROWS = 1;
    static constexpr int UNROLL = INPUT_QUADS * QUADS > 2 ? 4 : 8;

    float4 sums[4 * INPUT_QUADS][QUADS] = {};

    DEVICE static int place_in_warp(int teams_across) { return interleaved_lane(teams_across); }
    DEVICE static int loaded_row(int) { return 0; }
    DEVICE static int input_quad(int team, int teams, int q) { return team + q * teams; }
    DEVICE static int loaded_quad(int team, int teams, int q) { return team + q * teams; }
    DEVICE static int owned_quad(int team, int teams, int q) { return team + q * teams; }

    // Only the first `inputs` values of a quad of X can be other than zero.
    DEVICE void add(float4 (&x)[1][INPUT_QUADS], float4 (&g)[1][QUADS], int inputs) {
#pragma unroll
        for (int i = 0; i < 4 * INPUT_QUADS; ++i) {
#pragma unroll
            for (int q = 0; q < QUADS; ++q) {
                if (i % 4 < inputs) add_product(sums[i][q], element(x[0][i / 4], i % 4), g[0][q]);
            }
        }
    }
};
