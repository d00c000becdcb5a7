// The gradient of a bias: db = Σ gradient[row].
//
// A thread takes one quad of columns, and further slices of threads share the rows. The sum stays
// in registers over any number of calls to `add`.
#pragma once

#include "core/slices.cuh"

struct BiasGradient {
    Slices slices;
    float4 sum = {};

    // Each call to `add` will take up to `rows` rows.
    DEVICE BiasGradient(Threads threads, int rows, int columns, int round = 0)
        : slices(threads, divide_up(columns, 4), rows, round) {}

    DEVICE void add(int rows, const Matrix& gradient) {
        add_read(rows, gradient.reader(4 * slices.part));
    }

    // read(row) gives this thread's quad of a row.
    template <class Read>
    DEVICE void add_read(int rows, Read read) {
        if (!slices.is_active()) return;
        const auto add_row = [&](int first) { sum = sum + read(first + slices.slice); };
#pragma unroll 8
        for (int i = 0; i < rows / slices.count; ++i) add_row(i * slices.count);
        if (slices.slice < rows % slices.count) add_row(rows / slices.count * slices.count);
    }

    // Goes on from what `threadblock_write` left.
    DEVICE void resume(const float* partial) {
        if (slices.slice == 0) sum = load_quad(partial + 4 * slices.part);
    }

    DEVICE void threadblock_write(float* partial, float* scratch,
                                  int kept_columns = 1 << 30) const {
        const float4 total = slices.threadblock_sum(sum, scratch);
        if (slices.slice == 0 && 4 * slices.part < kept_columns)
            store_quad(partial + 4 * slices.part, total);
    }
};

// Block (x, y) takes the x-th round of columns and the y-th run of rows.
struct REPR_C BiasGradientKernel {
    Matrix gradient;
    float* partials;  // a padded row for each y
    int rows, rows_per_block;

    DEVICE void run() const {
        const int first = blockIdx.y * rows_per_block;
        BiasGradient bias(block_threads(blockDim.x), rows_per_block, gradient.columns, blockIdx.x);
        bias.add(min(rows_per_block, rows - first), gradient.from(first, 0));
        bias.threadblock_write(partials + (long long)blockIdx.y * gradient.stride, shared_memory());
    }
};
