// Keeps gradients within the range of half precision, which is 6·10⁻⁵ to 65,504.
//
// The backward pass starts from `loss_scale` times each sample's gradient, in place of its share of
// the batch's, so a short last batch suits the same scale. The optimizer divides that out. If any
// value has overflowed, it skips the step and lowers the scale; otherwise the scale slowly grows.
#pragma once

#include "core/batch.cuh"

// The clean steps after which the scale grows, and the power of two that bounds it on either side.
enum REPR_C { GROWTH_INTERVAL = 100, SCALE_EXPONENT = 40 };

// The factor on the gradient of each sample's loss.
DEVICE float gradient_factor(const Batch& batch) {
    return batch.is_loss_scaled ? load_constant(&batch.cursor->gradient.loss_scale)
                                : batch.loss_factor;
}

// What turns a gradient with that factor into the true one.
DEVICE float unscaling(const Batch& batch) {
    return batch.is_loss_scaled ? batch.loss_factor / gradient_factor(batch) : 1;
}

// Tells the optimizer if part of a gradient is infinite or NaN. All who do store the same number.
DEVICE void report_overflow(const Batch& batch, float4 gradient) {
    const float4 zeros = 0.0f * gradient;
    if (zeros.x + zeros.y + zeros.z + zeros.w != 0) {
        store(&batch.cursor->overflow_end, unsigned(batch.step()) + 1);
    }
}

// For the partial gradient that a block has just written.
DEVICE void threadblock_report_overflow(Threads threads, const Batch& batch, const float* partial,
                                        int values) {
    __syncthreads();
    float4 zeros = {};
    threads.for_each(values / 4,
                     [&](int quad) { add_product(zeros, 0, load_quad(partial + 4 * quad)); });
    report_overflow(batch, zeros);
}

// The scale for the next step. Once it has reached the edge of overflow, it skips one step in 200.
DEVICE Progress rescaled(Progress progress, bool has_overflowed) {
    constexpr float MOST = 1ll << SCALE_EXPONENT, LEAST = 1 / MOST;
    const auto [step, scale, clean_steps] = progress;
    if (has_overflowed) return {step, scale > LEAST ? scale / 4 : scale, 0};
    if (clean_steps + 1 < GROWTH_INTERVAL) return {step, scale, clean_steps + 1};
    return {step, scale < MOST ? 2 * scale : scale, 0};
}
