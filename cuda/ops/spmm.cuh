// The strided-batched sparse product on the caller's own arrays:
//
//     Y[sample] = S X[sample]
//
// A thread takes one Vector of one row, in SAMPLES samples. Neighbouring threads take the rest of
// the row and then the next rows, so stores are coalesced at any number of channels, even one.
// Blocks walk through a sample in order, which keeps the rows they share in L2.
#pragma once

#include "core/sparse.cuh"

template <class Vector, int SAMPLES>
struct REPR_C SpmmKernel {
    Sparse<> matrix;
    const float *input, *segments;
    float* output;
    long long rows, columns, segment_rows, channels, samples;

    DEVICE void run() const {
        constexpr int LANES = sizeof(Vector) / sizeof(float);
        const unsigned long long item = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
        const unsigned long long vectors = channels / LANES, line = item / vectors;
        const long long channel = item % vectors * LANES, first = line / rows * SAMPLES;
        if (first >= samples) return;

        const int row[] = {int(line % rows)};
        const auto neighbour = [&](int, int s, bool is_hub, unsigned index) {
            const long long sample = first + s < samples ? first + s : first;
            const long long first_row = sample * (is_hub ? segment_rows : columns);
            const float* x = (is_hub ? segments : input) + first_row * channels + channel;
            return load_row<Vector>(x, index, channels);
        };
        Vector sums[1][SAMPLES];
        sparse_rows(matrix, row, neighbour, sums);
#pragma unroll
        for (int s = 0; s < SAMPLES; ++s) {
            float* y = output + ((first + s) * rows + row[0]) * channels + channel;
            if (first + s < samples) store_global(reinterpret_cast<Vector*>(y), sums[0][s]);
        }
    }
};
