// What a generated kernel with a warp for each sample is made of: float16 on a small graph.
//
// A sample's activations stay in the warp's registers, and the sparse products run on the tensor
// cores too, as dense ones that skip the empty squares. Warps never wait for each other. Shared
// memory holds the weights, the graph, and what each warp saves for its backward pass.
#pragma once

#include "fused.cuh"
#include "warp/gradient.cuh"

DEVICE void threadblock_copy_bias(Threads threads, const float* bias, int channels, float* to) {
    threads.for_each(16 * divide_up(channels, 16),
                     [&](int i) { store(to + i, i < channels ? load_constant(bias + i) : 0); });
}
