// What the baselines need between library calls. Each kernel makes one pass over its data, in
// 16-byte accesses, and does as much in that pass as it can. kernels.rs mirrors the arguments.
//
// Activations and their gradients come in vectors of 16 bytes, which hold one quad in float32 and
// two in float16. All else is float32.
#include "core/quad.cuh"

constexpr unsigned THREADS = 256;

DEVICE unsigned global_thread() { return blockIdx.x * THREADS + threadIdx.x; }

template <int QUADS>
DEVICE void unpack(float4 vector, float4 (&quads)[QUADS]) {
    const auto widen = [](float low, float high) {
        const float2 a = unpack_halves(__float_as_uint(low));
        const float2 b = unpack_halves(__float_as_uint(high));
        return float4{a.x, a.y, b.x, b.y};
    };
    if constexpr (QUADS == 1) {
        quads[0] = vector;
    } else {
        quads[0] = widen(vector.x, vector.y), quads[1] = widen(vector.z, vector.w);
    }
}

template <int QUADS>
DEVICE float4 pack(const float4 (&quads)[QUADS]) {
    const auto pair = [](float low, float high) { return __uint_as_float(pack_halves(low, high)); };
    const float4 a = quads[0], b = quads[QUADS - 1];
    return QUADS == 1 ? a : float4{pair(a.x, a.y), pair(a.z, a.w), pair(b.x, b.y), pair(b.z, b.w)};
}

struct AddBias {
    float4* values;
    const float4* bias;
    unsigned vectors, row_vectors, has_relu;
};

template <int QUADS>
DEVICE void add_bias(const AddBias& a) {
    const unsigned index = global_thread();
    if (index >= a.vectors) return;
    float4 quads[QUADS];
    unpack(load(a.values + index), quads);
    for (int q = 0; q < QUADS; ++q) {
        float4 value = quads[q] + load_constant(a.bias + index % a.row_vectors * QUADS + q);
        quads[q] = a.has_relu ? make_quad([&](int i) { return relu(element(value, i)); }) : value;
    }
    store_global(a.values + index, pack(quads));
}

extern "C" __global__ void baseline_add_bias_float32(const AddBias a) { add_bias<1>(a); }
extern "C" __global__ void baseline_add_bias_float16(const AddBias a) { add_bias<2>(a); }

// output[part][sample] = scale Σ input[node, sample], over the nodes that are `part` modulo
// `parts`. The output is float32.
struct SumNodes {
    const float4* input;
    float4* output;
    unsigned nodes, samples, row_vectors, parts, node_stride, sample_stride;
    float scale;
};

template <int QUADS>
DEVICE void sum_nodes(const SumNodes& a) {
    const unsigned index = global_thread(), row = index / a.row_vectors, part = row / a.samples;
    if (part >= a.parts) return;
    const float4* input = a.input + row % a.samples * a.sample_stride + index % a.row_vectors;
    float4 sums[QUADS] = {}, terms[QUADS];
#pragma unroll 8
    for (unsigned node = part; node < a.nodes; node += a.parts) {
        unpack(load_constant(input + node * a.node_stride), terms);
        for (int q = 0; q < QUADS; ++q) sums[q] = sums[q] + terms[q];
    }
    for (int q = 0; q < QUADS; ++q) store_global(a.output + index * QUADS + q, a.scale * sums[q]);
}

extern "C" __global__ void baseline_sum_nodes_float32(const SumNodes a) { sum_nodes<1>(a); }
extern "C" __global__ void baseline_sum_nodes_float16(const SumNodes a) { sum_nodes<2>(a); }

// Adds the last bias to each prediction. With targets, replaces it with the scaled gradient of the
// mean squared error, and writes its term of that mean.
struct Head {
    float* predictions;
    const float *bias, *targets;
    float* terms;
    unsigned samples;
    float loss_scale;
};

extern "C" __global__ void baseline_head(const Head a) {
    const unsigned sample = global_thread();
    if (sample >= a.samples) return;
    float value = load(a.predictions + sample) + load(a.bias);
    if (a.targets) {
        const float error = value - load(a.targets + sample);
        store(a.terms + sample, error * error / a.samples);
        value = a.loss_scale * 2 * error / a.samples;
    }
    store(a.predictions + sample, value);
}

// Zeroes the gradient where the ReLU was closed, and leaves each block's sum over its rows, for the
// bias. Below the readout, the gradient is scale · errors[sample] · weight, and is never read.
struct Mask {
    float4* gradient;
    const float4* activations;
    float4* sums;
    const float* errors;
    const float4* weight;
    unsigned rows, row_vectors, samples, rows_to_next_sample;
    float scale;
};

template <int QUADS>
DEVICE void mask(const Mask& a) {
    const unsigned lanes = THREADS / a.row_vectors;
    const unsigned lane = threadIdx.x / a.row_vectors, vector = threadIdx.x % a.row_vectors;
    float4 sums[QUADS] = {}, open[QUADS], values[QUADS];
    const unsigned first = lane < lanes ? blockIdx.x * lanes + lane : a.rows;
    for (unsigned row = first; row < a.rows; row += gridDim.x * lanes) {
        const unsigned index = row * a.row_vectors + vector;
        unpack(load_constant(a.activations + index), open);
        if (a.errors) {
            const float error = load_constant(a.errors + row / a.rows_to_next_sample % a.samples);
            for (int q = 0; q < QUADS; ++q) {
                values[q] = a.scale * error * load_constant(a.weight + vector * QUADS + q);
            }
        } else {
            unpack(load(a.gradient + index), values);
        }
        for (int q = 0; q < QUADS; ++q) {
            values[q] = make_quad(
                [&](int i) { return element(open[q], i) > 0 ? element(values[q], i) : 0.0f; });
            sums[q] = sums[q] + values[q];
        }
        store_global(a.gradient + index, pack(values));
    }
    float4* shared = reinterpret_cast<float4*>(shared_memory());
    for (int q = 0; q < QUADS; ++q) store(shared + q * THREADS + threadIdx.x, sums[q]);
    __syncthreads();
    if (lane > 0) return;
    for (int q = 0; q < QUADS; ++q) {
        for (unsigned other = 1; other < lanes; ++other) {
            sums[q] = sums[q] + load(shared + q * THREADS + other * a.row_vectors + vector);
        }
        store_global(a.sums + (blockIdx.x * a.row_vectors + vector) * QUADS + q, sums[q]);
    }
}

extern "C" __global__ void baseline_mask_float32(const Mask a) { mask<1>(a); }
extern "C" __global__ void baseline_mask_float16(const Mask a) { mask<2>(a); }

// In float16 it also rounds the new parameters into `halves`, for the next step's products.
struct Adam {
    float *parameters, *first_moment, *second_moment;
    const float* gradient;
    unsigned short* halves;
    unsigned count;
    float loss_scale, beta1, beta2, epsilon, rate, variance_correction;
};

extern "C" __global__ void baseline_adam(const Adam a) {
    const unsigned index = global_thread();
    if (index >= a.count) return;
    const float g = load(a.gradient + index) / a.loss_scale;
    const float m = a.beta1 * load(a.first_moment + index) + (1 - a.beta1) * g;
    const float v = a.beta2 * load(a.second_moment + index) + (1 - a.beta2) * g * g;
    store(a.first_moment + index, m);
    store(a.second_moment + index, v);
    const float change = a.rate * m / (sqrtf(a.variance_correction * v) + a.epsilon);
    const float parameter = load(a.parameters + index) - change;
    store(a.parameters + index, parameter);
    if (a.halves) store<unsigned short>(a.halves + index, pack_halves(parameter, 0));
}
