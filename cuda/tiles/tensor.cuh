// Register tiles for the tensor cores, which round their operands to a Format and sum in float32.
//
// mma.sync wants single values scattered over a warp; see `warp_mma_tf32`. But a product does not
// care how its rows, columns and terms are numbered. These tiles number them so that a lane's
// operands are quads in memory, and its results are whole quads too. They thus share their layouts,
// loads and stores with the float32 tiles.
#pragma once

#include "core/weights.cuh"

// A Format adds 16 terms to a 16 × 8 result. Each lane gives four of them: of its `upper` and
// `lower` row on the left, and of its column on the `right`.
struct Tf32 {
    // Adds half of TF32's last place, so that cutting off the rest rounds to nearest. `cvt` would
    // do, but ptxas then copies each operand anew for each instruction. Adding 0x1000 to the bits
    // would do too, but turns NaN into zero.
    DEVICE static unsigned round(float value) {
        const float sign_and_exponent = __uint_as_float(__float_as_uint(value) & 0xff800000);
        return __float_as_uint(fmaf(sign_and_exponent, 1.0f / 2048, value));
    }

    DEVICE static void warp_add(float& c0, float& c1, float& c2, float& c3, float4 upper,
                                float4 lower, float4 right) {
        warp_mma_tf32(c0, c1, c2, c3,
                      {round(upper.x), round(lower.x), round(upper.y), round(lower.y)},
                      {round(right.x), round(right.y)});
        warp_mma_tf32(c0, c1, c2, c3,
                      {round(upper.z), round(lower.z), round(upper.w), round(lower.w)},
                      {round(right.z), round(right.w)});
    }
};

struct Float16 {
    DEVICE static void warp_add(float& c0, float& c1, float& c2, float& c3, float4 upper,
                                float4 lower, float4 right) {
        warp_mma_float16(c0, c1, c2, c3,
                         {pack_halves(upper.x, upper.y), pack_halves(lower.x, lower.y),
                          pack_halves(upper.z, upper.w), pack_halves(lower.z, lower.w)},
                         {pack_halves(right.x, right.y), pack_halves(right.z, right.w)});
    }
};

// The lane's t in `warp_mma_tf32`.
DEVICE int lane_in_group() { return lane() % 4; }

// The row or quad that stands for the lane's g: 0, 4, 1, 5, 2, 6, 3, 7. The two groups of a quarter
// warp then lie four apart, in opposite halves of the banks, and result columns 2t and 2t + 1 are
// quads t and t + 4.
DEVICE int spread_group() { return lane() / 8 + (lane() & 4); }

// The quad of the right operand that a lane loads. In a tile of 16 columns, two groups share one.
template <int QUADS>
DEVICE int right_quad() {
    return QUADS == 2 ? spread_group() : lane() / 8;
}

// Adds 16 terms to two rows of a tile, across its 16 QUADS columns. right[k] belongs to term k.
template <class Format, int QUADS>
DEVICE void warp_add_terms(float4 (&upper_sums)[QUADS], float4 (&lower_sums)[QUADS], float4 upper,
                           float4 lower, float4 (&right)[4]) {
#pragma unroll
    for (int i = 0; i < 2 * QUADS; ++i) {
        // Where result column 2t + 1 lies in the lane's last quad.
        const int odd = QUADS == 2 ? i : i + 2;
        const float4 column = make_quad([&](int k) {
            const float first = element(right[k], i), second = element(right[k], odd);
            return lane() & 4 ? second : first;
        });
        Format::warp_add(element(upper_sums[0], i), element(upper_sums[QUADS - 1], odd),
                         element(lower_sums[0], i), element(lower_sums[QUADS - 1], odd), upper,
                         lower, column);
    }
}

// A warp's part of X W: 8 ROWS rows by 16 QUADS columns. ROWS is even, and QUADS is 1 or 2.
template <class Format, int ROWS_, int QUADS_>
struct TensorTile {
    static constexpr int ROWS = ROWS_, QUADS = QUADS_, LANES_ACROSS = 4;
    static constexpr int HEIGHT = 8 * ROWS, WIDTH = 16 * QUADS;

    float4 sums[ROWS][QUADS] = {};

    DEVICE static int place_in_warp() { return lane(); }
    DEVICE static int row(int r) { return spread_group() + 8 * r; }
    DEVICE static int column(int q) { return 4 * (lane_in_group() + 4 * q); }

    DEVICE void warp_add(const float* const (&left)[ROWS], const Weights& weights, int first_column,
                         int depth) {
        const int loaded_column = first_column + 4 * right_quad<QUADS>();
#pragma unroll 2
        for (int first = 0; first < depth; first += 16) {
            const int k = first + 4 * lane_in_group();
            const bool has_terms = within(k, depth, 16);
            float4 right[4] = {};
            if (has_terms && within(loaded_column, weights.columns(), WIDTH)) {
                weights.load_block(k, loaded_column, right);
            }
#pragma unroll
            for (int r = 0; r < ROWS; r += 2) {
                const float4 upper = has_terms ? load_quad(left[r] + k) : float4{};
                const float4 lower = has_terms ? load_quad(left[r + 1] + k) : float4{};
                warp_add_terms<Format>(sums[r], sums[r + 1], upper, lower, right);
            }
        }
    }
};

// A warp's part of Xᵀ G: 32 × 16 QUADS values, 16 rows at a time. See FmaGradientTile for the
// names.
template <class Format, int QUADS_>
struct TensorGradientTile {
    static constexpr int INPUT_QUADS = 1, QUADS = QUADS_, LOADED_QUADS = 1;
    static constexpr int TEAM = WARP, HEIGHT = 8, WIDTH = 4 * QUADS, DEPTH = 16, LOADED_ROWS = 4;
    static constexpr int UNROLL = 1;

    float4 sums[4][QUADS] = {};

    DEVICE static int place_in_warp(int) { return lane(); }
    DEVICE static int loaded_row(int r) { return lane_in_group() + 4 * r; }
    DEVICE static int input_quad(int team, int, int) { return HEIGHT * team + spread_group(); }
    DEVICE static int loaded_quad(int team, int, int) { return WIDTH * team + right_quad<QUADS>(); }
    DEVICE static int owned_quad(int team, int, int q) {
        return WIDTH * team + lane_in_group() + 4 * q;
    }

    DEVICE void add(float4 (&x)[4][1], float4 (&g)[4][1], int) {
        float4 right[] = {g[0][0], g[1][0], g[2][0], g[3][0]};
        const auto input = [&](int i) {
            return make_quad([&](int k) { return element(x[k][0], i); });
        };
        warp_add_terms<Format>(sums[0], sums[1], input(0), input(1), right);
        warp_add_terms<Format>(sums[2], sums[3], input(2), input(3), right);
    }
};
