// Where an op's result goes, and what happens to it on the way, while it is still in registers:
//
//     output = activation(value + bias + scale · addend)
#pragma once

#include "core/matrix.cuh"

enum REPR_C Finish { PLAIN = 0, BIAS = 1, ADDEND = 2, RELU = 4, RELU_BACKWARD = 8 };

struct REPR_C Output {
    Matrix matrix;
    int steps = PLAIN;  // a set of Finish
    const float* bias = nullptr;
    float* addend = nullptr;  // laid out like the matrix
    float addend_scale = 0.0f;

    // Finishes and stores a thread's quads. for_each(visit) calls visit(value, row, column) on
    // each. Every step goes over all of them, so that its loads are in flight together.
    template <class ForEach>
    DEVICE void write(ForEach for_each) const {
        if (steps & BIAS) {
            for_each(
                [&](float4& value, int, int column) { value = value + load_quad(bias + column); });
        }
        if (steps & ADDEND) {
            const Matrix other = {addend, matrix.rows, matrix.columns, matrix.stride};
            for_each([&](float4& value, int row, int column) {
                add_product(value, addend_scale, load_quad(other.at(row, column)));
            });
        }
        if (steps & RELU) {
            for_each([](float4& value, int, int) {
                value = make_quad([&](int i) { return relu(element(value, i)); });
            });
        }
        if (steps & RELU_BACKWARD) {
            // A gradient overwrites its activation, which is the ReLU's mask until then.
            for_each([&](float4& value, int row, int column) {
                float4 mask = load_quad(matrix.at(row, column));
                value =
                    make_quad([&](int i) { return element(mask, i) > 0 ? element(value, i) : 0; });
            });
        }
        for_each(
            [&](float4& value, int row, int column) { store_quad(matrix.at(row, column), value); });
    }
};
