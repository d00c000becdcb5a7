// Sums the blocks' partial gradients in a fixed order, and applies the optimizer, in one kernel or
// two. With g the sum plus the weight decay times the parameter p, and r the rate:
//
//     SGD:   m ← β₁ m + g                                       p ← p − r m
//     Adam:  m ← β₁ m + (1 − β₁) g    v ← β₂ v + (1 − β₂) g²    p ← p − r m / (√(c v) + ε)
//
// A block takes `quads_per_block` quads, and its slices of threads share the partials, so that a
// small model with hundreds of partials still has many loads in flight.
#pragma once

#include "core/slices.cuh"
#include "ops/loss_scale.cuh"

struct REPR_C Partials {
    const float* data;
    int count, stride;
    int quads, quads_per_block;

    // Calls use(offset, sum) for each of this block's quads, in one thread each.
    template <class Use>
    DEVICE void threadblock_sum(Use use) const {
        const Slices slices(block_threads(blockDim.x), quads_per_block, count);
        const int quad = blockIdx.x * quads_per_block + slices.part;
        float4 sum = {};
        if (slices.is_active() && quad < quads) {
#pragma unroll 4
            for (int i = slices.slice; i < count; i += slices.count) {
                sum = sum + load_quad(data + (long long)i * stride + 4 * quad);
            }
        }
        sum = slices.threadblock_sum(sum, shared_memory());
        if (slices.slice == 0 && quad < quads) use(4 * quad, sum);
    }
};

// Op by op, each gradient is summed as soon as it is made, so that all share one scratch space.
struct REPR_C SumPartialsKernel {
    Batch batch;
    Partials partials;
    float* total;  // which holds the sum of the batch's earlier chunks

    DEVICE void run() const {
        partials.threadblock_sum([&](int offset, float4 sum) {
            if (batch.first > 0) sum = load_quad(total + offset) + sum;
            if (batch.is_loss_scaled) report_overflow(batch, sum);
            store_quad(total + offset, sum);
        });
    }
};

// Adds a backward pass's gradient to that of the parameters.
struct REPR_C AccumulateKernel {
    Partials partials;  // their last quad holds the loss
    float factor;
    float *gradient, *loss;
    bool adds_loss;

    DEVICE void run() const {
        partials.threadblock_sum([&](int offset, float4 sum) {
            if (offset == 4 * (partials.quads - 1)) {
                store(loss, adds_loss ? load(loss) + sum.x : sum.x);
            } else {
                store_quad(gradient + offset, load_quad(gradient + offset) + factor * sum);
            }
        });
    }
};

struct REPR_C Optimizer {
    float *weights, *first_moment, *second_moment;
    bool is_adam;
    float beta1, beta2, epsilon;

    DEVICE void update(const Step& step, float g, float& p, float& m, float& v) const {
        g += step.weight_decay * p;
        if (is_adam) {
            m = beta1 * m + (1 - beta1) * g;
            v = beta2 * v + (1 - beta2) * g * g;
            p -= step.rate * m / (sqrtf(step.variance_correction * v) + epsilon);
        } else {
            m = beta1 * m + g;
            p -= step.rate * m;
        }
    }

    DEVICE void update_quad(const Step& step, int offset, float4 g) const {
        float4 p = load_quad(weights + offset);
        float4 m = load_quad(first_moment + offset), v = load_quad(second_moment + offset);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            update(step, element(g, i), element(p, i), element(m, i), element(v, i));
        }
        store_quad(weights + offset, p);
        store_quad(first_moment + offset, m);
        store_quad(second_moment + offset, v);
    }
};

// Applies the parameters' own gradient, and clears it.
struct REPR_C ApplyGradientKernel {
    Optimizer optimizer;
    Step step;
    float* gradient;
    int quads;

    DEVICE void run() const {
        grid_threads().for_each(quads, [&](int quad) {
            optimizer.update_quad(step, 4 * quad, load_quad(gradient + 4 * quad));
            store_quad(gradient + 4 * quad, {});
        });
    }
};

// Ends one of a run of steps: sums and applies its gradient, and moves the cursor on.
struct REPR_C UpdateKernel {
    Batch batch;
    Partials gradient;  // its last quad holds the loss
    Optimizer optimizer;
    float* losses;

    DEVICE void run() const {
        const Progress now = load(&batch.cursor->update);
        const Step step = load(batch.steps + now.step);
        const bool has_overflowed = load(&batch.cursor->overflow_end) > now.step;
        gradient.threadblock_sum([&](int offset, float4 g) {
            if (offset == 4 * (gradient.quads - 1)) {
                Progress next = batch.is_loss_scaled ? rescaled(now, has_overflowed) : now;
                ++next.step;
                store(losses + now.step, g.x);
                store(&batch.cursor->gradient, next);
                return;
            }
            if (has_overflowed) return;
            if (batch.is_loss_scaled) g = batch.loss_factor / now.loss_scale * g;
            optimizer.update_quad(step, offset, g);
        });
    }
};
