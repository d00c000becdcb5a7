// One pass of moves over all replicas, as in `Cache::sweep` of monte_carlo/src/network/cache.rs.
//
// A block takes one tile of one replica. It copies the tile in, lists the sites of its core that
// can move, runs a chain on them, and copies the tile back. Tiles do not overlap, and a move
// changes nothing outside its own. A small cell is one tile, and all its moves are one pass.
#pragma once

#include "replicas/chain.cuh"
#include "replicas/region.cuh"

struct REPR_C SweepKernel {
    NetworkTables network;
    SublatticeTables sublattices;
    ScreenTables screen;
    // [replica, site].
    Sites all;
    // One for each replica.
    const Thermostat* thermostats;
    // The sites of a tile that may move.
    const unsigned* core;
    // [replica, tile]: the moves of this pass and of those before it.
    long long* tried;
    // Unless tiles are on chip, `tile_bytes` for each block.
    char* scratch;
    long long tile_bytes;
    // Where a tile's arrays start, after its sums.
    long long energies_at, list_at, occupants_at;
    // How many a whole cell tries. A region tries as many as it has sites that can move.
    long long moves;
    long long pass;
    Sides repeats, tile;
    int tiles, core_sites;

    template <class Head>
    DEVICE void run() const {
        char* shared = reinterpret_cast<char*>(shared_memory());
        char* memory = ON_CHIP ? shared + BOARD_BYTES : scratch + blockIdx.x * tile_bytes;
        Board* board = reinterpret_cast<Board*>(shared);
        const Sites own{reinterpret_cast<uint4*>(memory),
                        reinterpret_cast<float*>(memory + energies_at),
                        reinterpret_cast<Occupant*>(memory + occupants_at)};
        const Proposer proposer{sublattices, own.occupants,
                                reinterpret_cast<unsigned*>(memory + list_at), board->starts};
        const unsigned replica = blockIdx.x / tiles, index = blockIdx.x % tiles;
        const Sites whole = all.from(Bits(replica) * repeats.cells() * BASIS);
        Thermostat thermostat = load(thermostats + replica);
        Region region{repeats, tile, {}};
        if (tiles > 1) {
            const Bits seed = derived_seed(thermostat.seed, pass);
            region = Region::of_pass(repeats, tile, seed, index);
            thermostat.seed = derived_seed(seed, 3 + index);
        }
        region.threadblock_copy<true, Head::KEEPS_ENERGIES>(whole, own);
        proposer.threadblock_list(core, core_sites);
        const unsigned movable = proposer.movable();
        const long long count = tiles > 1 || movable == 0 ? movable : moves;
        long long* total = tried + blockIdx.x;
        if (threadIdx.x == 0) store(total, count + (pass > 0 ? load(total) : 0));
        const Head head(network.head);
        const Chain<Head> chain{network, screen, head, own, proposer, board, thermostat};
        chain.threadblock_advance(count);
        region.threadblock_copy<false, Head::KEEPS_ENERGIES>(whole, own);
    }
};
