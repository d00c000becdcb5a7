// A size × size window over rows that form a periodic height × width array. A convolution reads
// its neighbours in place, through wrapped indices, and never makes a padded copy.
#pragma once

#include "core/intrinsics.cuh"

// The move from a row to one of its neighbours.
struct Shift {
    int height, width;
    int down, right;  // from 0 up to the height and the width

    DEVICE bool moves() const { return down != 0 || right != 0; }

    // `row` counts through all samples, and its neighbour lies in the same sample.
    DEVICE int operator()(int row) const {
        const int y = unsigned(row) / width % height, x = unsigned(row) % width;
        return row + (y + down < height ? down : down - height) * width +
               (x + right < width ? right : right - width);
    }
};

// The default is no window: each row reads itself.
struct REPR_C Window {
    int height = 1, width = 1, size = 1;

    DEVICE int taps() const { return size * size; }

    // Taps go in row-major order. The adjoint of a convolution takes each shift `reversed`.
    DEVICE Shift shift(int tap, bool reversed) const {
        if (size == 1) return {height, width, 0, 0};
        const auto wrapped = [&](int position, int side) {
            const int step = position - (size - 1) / 2;
            return ((reversed ? -step : step) % side + side) % side;
        };
        return {height, width, wrapped(tap / size, height), wrapped(tap % size, width)};
    }
};
