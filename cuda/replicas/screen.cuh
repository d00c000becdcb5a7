// The cheap estimate of a move's change of energy, as in monte_carlo/src/network/screen.rs: for
// each flip, a constant and a dot product with the site's own sums.
//
// SCREEN_LANES neighbouring lanes share a move, a quad each at a time. Detailed balance needs the
// same bits for a move wherever it is estimated, so every product is an explicit FMA.
#pragma once

#include "core/quad.cuh"
#include "replicas/links.cuh"
#include "replicas/proposer.cuh"

constexpr int SCREEN_LANES = 8;

struct REPR_C ScreenTables {
    // [component, occupant after]: which fit is for that flip. The first is all zeros.
    const unsigned* fit_of;
    // [fit, lane].
    const float4* slopes;
    const double* constants;

    template <int BITS>
    DEVICE double warp_estimate(const Move& move, int sublattice, const uint4* sums) const {
        const unsigned* fits = fit_of + sublattice * SPECIES * SPECIES;
        const unsigned fit = load_constant(fits + move.from * SPECIES + move.to);
        const unsigned second =
            move.is_swap() ? load_constant(fits + move.to * SPECIES + move.from) : 0;
        const unsigned partner = move.is_swap() ? move.partner : move.site;
        const float part =
            dot<BITS>(fit, sums + move.site * QUADS) + dot<BITS>(second, sums + partner * QUADS);
        return load_constant(constants + fit) + load_constant(constants + second) +
               warp_sum<SCREEN_LANES>(part);
    }

    // The lane's part of one flip's dot product.
    template <int BITS>
    DEVICE float dot(unsigned fit, const uint4* sums) const {
        constexpr int PER_WORD = 32 / BITS;
        float sum = 0;
        for (int quad = threadIdx.x % SCREEN_LANES; quad < QUADS; quad += SCREEN_LANES) {
            const uint4 words = load(sums + quad);
#pragma unroll
            for (int part = 0; part < PER_WORD; ++part) {
                float4 four = load_constant(slopes + (fit * QUADS + quad) * PER_WORD + part);
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const int lane = 4 * part + i;
                    const unsigned bits = word(words, lane / PER_WORD) >> lane % PER_WORD * BITS;
                    add_product(sum, BITS == 16 ? short(bits) : int(bits), element(four, i));
                }
            }
        }
        return sum;
    }
};
