// E − Σ μ n of every replica, but for the head's constant. It comes from the sums and the
// occupants, and so has no trace of the moves that led there.
//
// A block adds up one chunk of one replica's sites, and the host adds up the chunks in their order.
#pragma once

#include "blocks/reduction.cuh"
#include "replicas/tables.cuh"

struct REPR_C EnergyKernel {
    NetworkTables network;
    SublatticeTables sublattices;
    // [replica, site].
    Sites all;
    // [replica, chunk].
    double* energies;
    int sites, chunks, chunk_sites;

    template <class Head>
    DEVICE void run() const {
        const int first = blockIdx.x % chunks * chunk_sites,
                  count = min(chunk_sites, sites - first);
        const Sites own = all.from(Bits(blockIdx.x / chunks) * sites + first);
        Accumulator<double> total(Reduction::Sum);
        total.add(Head(network.head).threadblock_energy(own, count));
        for (int index = threadIdx.x; index < count; index += blockDim.x) {
            const unsigned site = first + index, occupant = load(own.occupants + index);
            total.add(load_constant(network.site_energies + site % BASIS * SPECIES + occupant) -
                      sublattices.potential(site, occupant));
        }
        total.threadblock_join(1);
        if (threadIdx.x == 0) store(energies + blockIdx.x, total.value);
    }
};
