// A head of any layers on sums of 32 bits, as in monte_carlo/src/network/perceptron.rs. Each site's
// energy is kept, and found anew when its sums change.
//
// That energy is a sum of PIECES: one for each member, or for each quad if there is no hidden
// layer. Up to 8 neighbouring threads share a site's pieces. Each carries one through all layers by
// itself, in the generated `piece_energy`, so the layers need no barrier.
//
// The weights are floats: each lane's step, each layer's weights and bias, and the output's
// weights.
#pragma once

#include "core/quad.cuh"
#include "ops/activate.cuh"
#include "replicas/links.cuh"

DEVICE float piece_energy(const int* sums, const float* weights, int piece);

template <int WIDTH, class Activation>
DEVICE void first_layer(const int* sums, const float* steps, float (&y)[WIDTH],
                        Activation activation) {
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
        y[i] = activation(float(load(sums + i)) * load_constant(steps + i));
    }
}

// y = activation(x W + b), from the first INPUTS values of x.
template <int INPUTS, int WIDTH, int OUTPUTS, class Activation>
DEVICE void hidden_layer(const float (&x)[WIDTH], const float* weights, const float* bias,
                         float (&y)[OUTPUTS], Activation activation) {
#pragma unroll
    for (int j = 0; j < OUTPUTS; ++j) y[j] = load_constant(bias + j);
    // A wide layer keeps its inputs in local memory, since its unrolled code would be too long.
    constexpr int UNROLLED = INPUTS * OUTPUTS <= 2048 ? INPUTS : 1;
#pragma unroll UNROLLED
    for (int i = 0; i < INPUTS; ++i) {
#pragma unroll
        for (int j = 0; j < OUTPUTS; j += 4) {
            float4 four = load_constant(reinterpret_cast<const float4*>(weights + i * OUTPUTS + j));
#pragma unroll
            for (int k = 0; k < 4; ++k) add_product(y[j + k], x[i], element(four, k));
        }
    }
#pragma unroll
    for (int j = 0; j < OUTPUTS; ++j) y[j] = activation(y[j]);
}

template <int WIDTH>
DEVICE float output_layer(const float (&x)[WIDTH], const float* weights) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) add_product(sum, x[i], load_constant(weights + i));
    return sum;
}

template <int PIECES>
struct Perceptron {
    static constexpr int BITS = 32;
    static constexpr bool KEEPS_ENERGIES = true;
    // The threads of a site.
    static constexpr int TEAM = PIECES > 4 ? 8 : PIECES > 2 ? 4 : PIECES;

    const float* weights;

    DEVICE explicit Perceptron(const uint4* head) : weights(reinterpret_cast<const float*>(head)) {}

    // Adds a flip to the sums, and gives the thread's part of the change of energy.
    DEVICE double threadblock_make(const Flip<BITS>& flip) const {
        flip.add();
        __syncthreads();
        double change = 0;
        const auto site_at = [&](int index) { return load_constant(flip.sites + index); };
        evaluate(flip.tile, flip.runs * RUN, site_at,
                 [&](const float* kept, float energy) { change += double(energy) - load(kept); });
        return change;
    }

    // The energies must follow the sums, so adding a flip costs as much as making it.
    DEVICE void threadblock_add(const Flip<BITS>& flip) const { threadblock_make(flip); }

    // Sets the energies of so many sites, and gives the thread's part of their sum.
    DEVICE double threadblock_energy(const Sites& sites, int count) const {
        double sum = 0;
        const auto site_at = [](int index) { return unsigned(index); };
        evaluate(sites, count, site_at, [&](const float*, float energy) { sum += energy; });
        return sum;
    }

    // Sets the energies of some sites. One thread shows each to `observe`, beside the old one.
    template <class SiteAt, class Observe>
    DEVICE void evaluate(const Sites& sites, int count, SiteAt site_at, Observe observe) const {
        const int own = threadIdx.x % TEAM;
        // All lanes of a warp take the same number of turns, as their shuffles need.
        for (int first = threadIdx.x / 32 * 32; first < count * TEAM; first += blockDim.x) {
            const int index = (first + threadIdx.x % 32) / TEAM;
            const unsigned site = index < count ? site_at(index) : NO_SITE;
            float energy = 0;
#pragma unroll 1
            for (int piece = own; piece < PIECES && site != NO_SITE; piece += TEAM) {
                const int* sums = reinterpret_cast<const int*>(sites.sums + site * QUADS);
                energy += piece_energy(sums, weights, piece);
            }
            energy = warp_sum<TEAM>(energy);
            if (own == 0 && site != NO_SITE) {
                observe(sites.energies + site, energy);
                store(sites.energies + site, energy);
            }
        }
    }
};
