// What the kernels of Monte Carlo are given: the tables of monte_carlo/src/network, and the
// replicas. The generated source defines these constants before it includes this folder:
//
//     THREADS      of a block that makes moves
//     ON_CHIP      whether its tile lies in shared memory, or else in global memory
//     BOARD_BYTES  the shared memory before the tile
//     QUADS        the 16-byte quads of a site's sums
//     RUN          the most sites of a run (see links.cuh), which is 1 or a multiple of 4
//     ONE_ROUND    whether the block has a thread for each quad of each run of a flip
//     BASIS        the sites of a cell
//     SPECIES      every occupant is below this
//     SUBLATTICES  how many there are
//     PATTERN      after so many sites, their sublattices repeat
#pragma once

#include "core/intrinsics.cuh"

using Bits = unsigned long long;
using Occupant = unsigned char;

constexpr int WARPS = THREADS / 32;
constexpr unsigned NO_SITE = ~0u;

// How a flip changes the sums, and how they become an energy.
struct REPR_C NetworkTables {
    // [BASIS + 1]: where the runs of each site of a cell start.
    const unsigned* first_runs;
    // For each run: its row, its first triplet, how many triplets it has, and padding.
    const uint4* runs;
    // [cell of a tile, run, RUN]. NO_SITE pads a short run.
    const unsigned* sites;
    // For each triplet, its row while the other site holds occupant 0.
    const unsigned* triplets;
    // [cell of a tile, triplet]: that other site.
    const unsigned* others;
    // [occupant before, occupant after, row, quad].
    const uint4* changes;
    // [BASIS, occupant]: the energy that a site has beside the network's.
    const double* site_energies;
    // The head's weights, as its own header describes them.
    const uint4* head;
    int runs_per_cell, triplets_per_cell, rows;
};

// What may sit where. A component is `sublattice × SPECIES + occupant`.
struct REPR_C SublatticeTables {
    // [PATTERN].
    const unsigned* pattern;
    // For each sublattice, how many occupants it has if it is open, and 0 if its amounts are fixed.
    const unsigned* choices;
    // [sublattice, SPECIES]: its occupants, and then padding.
    const Occupant* occupants;
    // The chemical potential of each component.
    const double* potentials;

    DEVICE int of(unsigned site) const {
        return SUBLATTICES == 1 ? 0 : load_constant(pattern + site % PATTERN);
    }

    DEVICE double potential(unsigned site, int occupant) const {
        return load_constant(potentials + of(site) * SPECIES + occupant);
    }
};

// Some sites with all that follows from their occupants: those of a tile, or of all replicas.
struct REPR_C Sites {
    // [site, quad].
    uint4* sums;
    // Only a perceptron keeps these.
    float* energies;
    Occupant* occupants;

    DEVICE Sites from(long long site) const {
        return {sums + site * QUADS, energies + site, occupants + site};
    }
};

// The sum over each LANES neighbouring lanes of a warp. All of them get the same bits.
template <int LANES, class T>
DEVICE T warp_sum(T value) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value += warp_shuffle_xor(value, distance);
    }
    return value;
}
