// The right operand of a product: W or Wᵀ, for W of [tap, input, output] with rows of whole quads.
//
// Products take it in blocks of 4 × 4. Such a block transposes for free in registers, so one copy
// serves both passes. In shared memory a spare quad follows each group of four rows. The groups
// then start in different banks, and a warp reads along either axis without conflict.
#pragma once

#include "core/matrix.cuh"

struct REPR_C Weights {
    float* data;
    int inputs, outputs;
    bool is_skewed;
    bool is_transposed = false;

    DEVICE int depth() const { return is_transposed ? outputs : inputs; }
    DEVICE int columns() const { return is_transposed ? inputs : outputs; }
    DEVICE int stride() const { return 4 * divide_up(outputs, 4); }

    DEVICE Weights transposed() const { return {data, inputs, outputs, is_skewed, true}; }

    DEVICE float* row(int input) const {
        return data + input * stride() + (is_skewed ? input & ~3 : 0);
    }

    DEVICE Weights tap(int index) const {
        const int size = inputs * stride() + (is_skewed ? 4 * divide_up(inputs, 4) : 0);
        return {data + index * size, inputs, outputs, is_skewed, is_transposed};
    }

    // block[i] is the quad at row k + i and `column` of the operand, and zero past its depth.
    DEVICE void load_block(int k, int column, float4 (&block)[4]) const {
        const int input = is_transposed ? column : k;
        const float* corner = row(input) + (is_transposed ? k : column);
        float4 rows[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            rows[i] = within(input + i, inputs, 4) ? load_quad(corner + i * stride()) : float4{};
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            block[i] =
                is_transposed ? make_quad([&](int j) { return element(rows[j], i); }) : rows[i];
        }
    }
};

// Copies packed weights into shared memory.
DEVICE void threadblock_copy(Threads threads, const float* packed, int taps, const Weights& to) {
    const int quads = to.stride() / 4;
    threads.for_each(taps * to.inputs * quads, [&](int item) {
        const int row = item / quads;
        store_quad(to.tap(row / to.inputs).row(row % to.inputs) + 4 * (item % quads),
                   load_constant(reinterpret_cast<const float4*>(packed) + item));
    });
}
