// An activation of a large sample. Two kinds are cheaper to make again than to read from memory:
//
//     RECOMPUTED   ReLU(X W + X' W' + b) for narrow inputs, as in a network's first layer
//     MASKED_ROW   a readout's gradient, which is one row for each sample under the ReLU's mask
//
// Only specialised kernels meet those. There `storage` is a literal, and the other cases vanish.
#pragma once

#include "core/sparse.cuh"

enum REPR_C Storage { STORED = 0, RECOMPUTED = 1, MASKED_ROW = 2 };

// X W, for an X of at most four columns. With none, the term is absent.
struct REPR_C NarrowTerm {
    Matrix input;
    const float* weights;

    // A function that adds the term at a row to a sum.
    DEVICE auto adder(int column, int stride) const {
        float4 rows[4] = {};
        unrolled<4, 1>([&](int i, int) {
            if (i < input.columns) rows[i] = load_quad(weights + i * stride + column);
        });
        return [rows, x = input](float4& sum, int row) {
            if (x.columns == 0) return;
            float4 factors = load_row<float4>(x.data, row, x.stride);
            unrolled<4, 1>([&](int i, int) {
                if (i < x.columns) add_product(sum, element(factors, i), rows[i]);
            });
        };
    }
};

// Where a matrix keeps the `positive_bits` of a quad in place of the quad.
DEVICE unsigned char* mask_at(const Matrix& matrix, int row, int column) {
    return reinterpret_cast<unsigned char*>(matrix.data) +
           (unsigned(row) * matrix.quads() + column / 4);
}

struct REPR_C View {
    Matrix matrix;
    int storage;
    NarrowTerm first, second;
    const float* row;  // RECOMPUTED: the bias. MASKED_ROW: the samples' rows, before `scale`
    float scale;

    // A function from a row, counted through all samples, to its quad at `column`. For a
    // MASKED_ROW, all rows must lie in `sample`.
    DEVICE auto reader(int sample, int column) const {
        float4 constant = {};
        if (storage == RECOMPUTED) constant = load_quad(row + column);
        if (storage == MASKED_ROW)
            constant = scale * load_quad(row + sample * matrix.stride + column);
        return [this, column, constant, add_first = first.adder(column, matrix.stride),
                add_second = second.adder(column, matrix.stride)](int at) {
            if (storage == STORED) return load_row<float4>(matrix.at(0, column), at, matrix.stride);
            if (storage == MASKED_ROW) return masked(constant, load(mask_at(matrix, at, column)));
            float4 sum = constant;
            add_first(sum, at);
            add_second(sum, at);
            return relu(sum);
        };
    }

    // The same for any column, as `Results::combine` takes it.
    DEVICE auto readers(int sample) const {
        return [this, sample](int column) { return reader(sample, column); };
    }
};
