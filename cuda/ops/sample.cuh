// Between the caller's arrays, which have no padding, and activations.
//
//     Sample:  a source for `map` that gathers the batch from the data set
//     emit:    results[sample] = a prediction or an input's gradient, a thread for each value
#pragma once

#include "ops/loss_scale.cuh"

struct REPR_C Sample {
    Batch batch;
    int rows, columns;

    // Zeros past the batch's end keep the rest of a fused tile finite.
    DEVICE float4 operator()(int sample, int row, int column) const {
        if (!batch.has(sample)) return {};
        const float* x = batch.inputs + (batch.index(sample) * rows + row) * columns + column;
        if (columns % 4 == 0) return load_constant(reinterpret_cast<const float4*>(x));
        return make_quad([&](int i) { return column + i < columns ? load_constant(x + i) : 0; });
    }
};

// One of the attributes that a block's sample holds. It may start anywhere, so loads are single.
struct REPR_C SamplePart {
    Batch batch;
    int elements, offset, columns;

    DEVICE float4 operator()(int sample, int row, int column) const {
        if (!batch.has(sample)) return {};
        const float* x = batch.inputs + batch.index(sample) * elements + offset + row * columns;
        return make_quad(
            [&](int i) { return column + i < columns ? load_constant(x + column + i) : 0; });
    }
};

// Asks for the inputs or targets of a later tile, so that its gather does not wait for DRAM.
DEVICE void prefetch_samples(Threads threads, int samples, const Batch& batch, const float* data,
                             int elements) {
    constexpr int SECTOR = 8;
    const int sectors = divide_up(elements, SECTOR);
    threads.for_each(samples * sectors, [&](unsigned item) {
        const int sample = item / sectors;
        if (batch.has(sample)) {
            prefetch(data + batch.index(sample) * elements + item % sectors * SECTOR);
        }
    });
}

DEVICE void emit(Threads threads, int samples, const Batch& batch, const Matrix& prediction) {
    const int elements = prediction.rows * prediction.columns;
    float* to = batch.results + (long long)batch.first * elements;
    const float factor = unscaling(batch);
    threads.for_each(samples * elements, [&](unsigned item) {
        if (!batch.has(item / elements)) return;
        store(to + item,
              factor * load(prediction.at(item / prediction.columns, item % prediction.columns)));
    });
}

struct REPR_C EmitKernel {
    Batch batch;
    Matrix prediction;
    int samples;

    DEVICE void run() const { emit(grid_threads(), samples, batch, prediction); }
};
