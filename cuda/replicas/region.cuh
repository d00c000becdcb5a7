// Where a tile lies in its periodic cell, as in monte_carlo/src/network/tiling.rs, and copies
// between the two. Neighbouring threads take neighbouring values.
#pragma once

#include "replicas/random.cuh"

// Numbers of cells.
struct REPR_C Sides {
    unsigned x, y, z;

    DEVICE unsigned cells() const { return x * y * z; }
};

struct Region {
    Sides repeats, tile, corner;

    // One of the tiles of a pass. The pass's first three seeds choose where their grid starts.
    DEVICE static Region of_pass(Sides repeats, Sides tile, Bits seed, unsigned index) {
        const auto corner = [&](int axis, unsigned side, unsigned tile_side) {
            const unsigned tiles = side / tile_side, own = index % tiles;
            index /= tiles;
            return (unsigned(derived_seed(seed, axis) % side) + own * tile_side) % side;
        };
        const unsigned x = corner(0, repeats.x, tile.x), y = corner(1, repeats.y, tile.y);
        return {repeats, tile, {x, y, corner(2, repeats.z, tile.z)}};
    }

    template <bool INWARD, bool WITH_ENERGIES>
    DEVICE void threadblock_copy(const Sites& whole, const Sites& own) const {
        copy<INWARD, QUADS>(whole.sums, own.sums);
        copy<INWARD, 1>(whole.occupants, own.occupants);
        if (WITH_ENERGIES) copy<INWARD, 1>(whole.energies, own.energies);
        if (INWARD) __syncthreads();
    }

    // For arrays with WIDTH values a site. A thread keeps several loads in flight.
    template <bool INWARD, int WIDTH, class T>
    DEVICE void copy(T* whole, T* own) const {
        constexpr unsigned PER_CELL = BASIS * WIDTH, AT_ONCE = 4;
        const auto wrapped = [](unsigned at, unsigned side) { return at < side ? at : at - side; };
        const auto in_whole = [&](unsigned index) {
            const unsigned cell = index / PER_CELL, row = cell / tile.x;
            const unsigned x = wrapped(corner.x + cell % tile.x, repeats.x);
            const unsigned y = wrapped(corner.y + row % tile.y, repeats.y);
            const unsigned z = wrapped(corner.z + row / tile.y, repeats.z);
            return whole + Bits(x + repeats.x * (y + repeats.y * z)) * PER_CELL + index % PER_CELL;
        };
        const unsigned count = tile.cells() * PER_CELL;
        for (unsigned first = threadIdx.x; first < count; first += AT_ONCE * THREADS) {
            T values[AT_ONCE];
#pragma unroll
            for (unsigned i = 0; i < AT_ONCE; ++i) {
                const unsigned index = first + i * THREADS;
                if (index < count) values[i] = load(INWARD ? in_whole(index) : own + index);
            }
#pragma unroll
            for (unsigned i = 0; i < AT_ONCE; ++i) {
                const unsigned index = first + i * THREADS;
                if (index < count) store(INWARD ? own + index : in_whole(index), values[i]);
            }
        }
    }
};
