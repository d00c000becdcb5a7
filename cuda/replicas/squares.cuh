// The head Σ ±c max(h, 0)² on sums h of 16 bits, as in monte_carlo/src/network/squares.rs.
//
// A change of max(h, 0) from r to r′ changes the square by (r′ − r)(r′ + r). The two units of a
// word share their c, and two dot products give their part: one with the low bytes of r′ + r, and
// one with the high bytes. A thread adds those up exactly over its share, and then multiplies by c.
//
// The weights are three quads for each quad of sums: its eight signs, and its four c in float64.
#pragma once

#include "replicas/links.cuh"

// The eight units of one quad.
struct Units {
    // For each half of a word, 0x8000 if its sign is +, and 0x7fff if it is −.
    unsigned offsets[4];
    double weights[4];

    DEVICE Units(const uint4* head, int quad) {
        const uint4 signs = load_constant(head + 3 * quad);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            offsets[i] = 0x80008000 - (word(signs, i) >> 15 & 0x00010001);
            weights[i] = load_constant(reinterpret_cast<const double*>(head + 3 * quad + 1) + i);
        }
    }

    // The change of energy over all the quads that `show` passes to its argument, before and after.
    template <class Show>
    DEVICE double change(Show show) const {
        unsigned low[4] = {}, high[4] = {};
        show([&](uint4 sums_before, uint4 sums_after) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const unsigned before = relu_shorts(word(sums_before, i));
                const unsigned after = relu_shorts(word(sums_after, i));
                // Both are below 2¹⁴, so with the offset no half borrows from the other. Flipping
                // the offset's bits then leaves ±(r′ − r) in two's complement.
                const unsigned difference = (after - before + offsets[i]) ^ offsets[i];
                const unsigned bytes = low_bytes_first(after + before);
                low[i] = dot_low_bytes(difference, bytes, low[i]);
                high[i] = dot_high_bytes(difference, bytes, high[i]);
            }
        });
        double total = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) total += int(low[i] + (high[i] << 8)) * weights[i];
        return total;
    }
};

struct Squares {
    static constexpr int BITS = 16;
    static constexpr bool KEEPS_ENERGIES = false;

    const uint4* head;
    // Those of the thread's first share.
    Units own;

    DEVICE explicit Squares(const uint4* head) : head(head), own(head, threadIdx.x % QUADS) {}

    // Adds a flip to the sums, and gives the thread's part of the change of energy.
    DEVICE double threadblock_make(const Flip<BITS>& flip) const {
        double change = 0;
        flip.add([&](int quad, auto add_share) {
            change +=
                (ONE_ROUND || THREADS % QUADS == 0 ? own : Units(head, quad)).change(add_share);
        });
        return change;
    }

    // Only adds it.
    DEVICE void threadblock_add(const Flip<BITS>& flip) const { flip.add(); }

    // The thread's part of the energy of so many sites.
    DEVICE double threadblock_energy(const Sites& sites, int count) const {
        double energy = 0;
        for (int index = threadIdx.x; index < count * QUADS; index += blockDim.x) {
            const uint4 sums = load(sites.sums + index);
            energy +=
                Units(head, index % QUADS).change([&](auto observe) { observe(uint4{}, sums); });
        }
        return energy;
    }
};
