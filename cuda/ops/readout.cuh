// The readouts and their gradients, as sources for `map`.
#pragma once

#include "core/matrix.cuh"

// Row r is `scale` times the sum of the r-th group of input rows. The last group may be short.
struct REPR_C SumRows {
    Matrix input;
    int group;
    float scale;

    DEVICE float4 operator()(int sample, int row, int column) const {
        const float* x = input.at(sample, row * group, column);
        const int count = input.rows % group == 0 ? group : min(group, input.rows - row * group);
        float4 sum = {};
#pragma unroll 8
        for (int i = 0; i < count; ++i) sum = sum + load_quad(x + i * input.stride);
        return scale * sum;
    }
};

// Every row is `scale` times the input's only row.
struct REPR_C RepeatRow {
    Matrix input;
    float scale;

    DEVICE float4 operator()(int sample, int, int column) const {
        return scale * load_quad(input.at(sample, column));
    }
};

// The input's values in their order, in rows of `columns`: `flatten`, and its gradient.
struct REPR_C Reshape {
    Matrix input;
    int columns;

    DEVICE float4 operator()(int sample, int row, int column) const {
        const auto address = [&](int i) {
            const unsigned position = row * columns + column + i;
            return input.at(sample, position / input.columns, position % input.columns);
        };
        if (columns % 4 == 0 && input.columns % 4 == 0) return load_quad(address(0));
        return make_quad([&](int i) { return column + i < columns ? load(address(i)) : 0; });
    }
};
