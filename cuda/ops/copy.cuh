// Copies between the caller's arrays on the device and ours.
//
//     segments:  to[to_start + i] = from[from_start + i], a block for each segment
//     packing:   packed[positions[i]] = plain[i] or the reverse, a thread for each parameter
#pragma once

#include "core/matrix.cuh"

struct REPR_C CopySegmentsKernel {
    const float* from;
    float* to;
    const long long* segments;  // each has from_start, to_start and a length

    DEVICE void run() const {
        const long long* segment = segments + 3ll * blockIdx.x;
        const float* source = from + load_constant(segment);
        float* destination = to + load_constant(segment + 1);
        block_threads(blockDim.x).for_each(int(load_constant(segment + 2)), [&](int i) {
            store(destination + i, load(source + i));
        });
    }
};

struct REPR_C PackKernel {
    float *packed, *plain;
    const unsigned* positions;
    int count;
    bool unpacks;

    DEVICE void run() const {
        grid_threads().for_each(count, [&](int i) {
            float* place = packed + load_constant(positions + i);
            if (unpacks) {
                store(plain + i, load(place));
            } else {
                store(place, load(plain + i));
            }
        });
    }
};
