// What a flip adds to the sums around it:
//
//     sums[site of a link] += changes[from, to, row of the link]
//                             + Σ changes[from, to, row of a triplet + occupant of its other site]
//
// The host gathers links that add the same row, such as a shell's, into runs of up to RUN. A link
// with triplets is a run by itself. A thread's share is one quad of one run: it loads that quad of
// the row once, and adds it to each site. So neighbouring threads cover a site's sums, with no bank
// conflict, and no two threads touch the same quad.
#pragma once

#include "replicas/tables.cuh"

// `index` must be known at compile time, or the quad leaves its registers.
DEVICE unsigned word(const uint4& quad, int index) {
    return index == 0 ? quad.x : index == 1 ? quad.y : index == 2 ? quad.z : quad.w;
}

// Adds lanes of BITS bits. A change may wrap around, since the sum that it leads to fits.
template <int BITS>
DEVICE uint4 add_lanes(uint4 a, uint4 b) {
    const auto add = [](unsigned a, unsigned b) { return BITS == 16 ? add_shorts(a, b) : a + b; };
    return {add(a.x, b.x), add(a.y, b.y), add(a.z, b.z), add(a.w, b.w)};
}

template <int BITS>
struct Flip {
    struct Share {
        unsigned sites[RUN];
        uint4 change;
    };

    const NetworkTables& network;
    const Sites& tile;
    // A site that is about to get this one's present occupant, or NO_SITE.
    unsigned earlier;
    int from, runs;
    // This flip's parts of the tables.
    const uint4 *own_runs, *changes;
    const unsigned *sites, *others;
    Share first{};

    // Starts to load the thread's first share, and reads no sums. So the second flip of a swap can
    // wait for L2 while the first is made.
    DEVICE Flip(const NetworkTables& network, const Sites& tile, unsigned site, int from, int to,
                unsigned earlier)
        : network(network), tile(tile), earlier(earlier), from(from) {
        const Bits cell = site / BASIS;
        const unsigned* bounds = network.first_runs + site % BASIS;
        const unsigned first_run = BASIS == 1 ? 0 : load_constant(bounds);
        runs = BASIS == 1 ? network.runs_per_cell : load_constant(bounds + 1) - first_run;
        own_runs = network.runs + first_run;
        changes = network.changes + Bits(from * SPECIES + to) * network.rows * QUADS;
        sites = network.sites + (cell * network.runs_per_cell + first_run) * RUN;
        others = network.others + cell * network.triplets_per_cell;
        if (int(threadIdx.x) < runs * QUADS) first = fetch(threadIdx.x);
    }

    // Adds the thread's shares to the sums. For each, `visit` gets the quad's number, and a
    // function that does the adding and shows each site's quad to its argument, before and after.
    template <class Visit>
    DEVICE void add(Visit visit) const {
        for (unsigned index = threadIdx.x; index < unsigned(runs * QUADS); index += THREADS) {
            const Share share = ONE_ROUND || index < THREADS ? first : fetch(index);
            visit(index % QUADS, [&](auto observe) { add_share(share, index % QUADS, observe); });
            if (ONE_ROUND) break;
        }
    }

    DEVICE void add() const {
        add([](int, auto add_share) { add_share([](uint4, uint4) {}); });
    }

    DEVICE Share fetch(unsigned index) const {
        Share share;
        const unsigned* own = sites + index / QUADS * RUN;
        if constexpr (RUN == 1) {
            share.sites[0] = load_past_l1(own);
        } else {
#pragma unroll
            for (int i = 0; i < RUN; i += 4) {
                const uint4 four = load_past_l1(reinterpret_cast<const uint4*>(own + i));
#pragma unroll
                for (int k = 0; k < 4; ++k) share.sites[i + k] = word(four, k);
            }
        }
        const auto change = [&](unsigned row) {
            return load_constant(changes + Bits(row) * QUADS + index % QUADS);
        };
        const uint4 run = load_constant(own_runs + index / QUADS);
        const unsigned row = run.x, first_triplet = run.y, end = run.y + run.z;
        share.change = change(row);
        // Each step of a triplet waits for the one before, so several go side by side.
        constexpr int AT_ONCE = 4;
        for (unsigned start = first_triplet; start < end; start += AT_ONCE) {
            unsigned other[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                other[i] = start + i < end ? load_constant(others + start + i) : earlier;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                const int occupant = other[i] == earlier ? from : load(tile.occupants + other[i]);
                uint4 more{};
                if (start + i < end) {
                    more = change(load_constant(network.triplets + start + i) + occupant);
                }
                share.change = add_lanes<BITS>(share.change, more);
            }
        }
        return share;
    }

    template <class Observe>
    DEVICE void add_share(const Share& share, unsigned quad, Observe observe) const {
        const auto sums = [&](unsigned site) { return tile.sums + quad + Bits(site) * QUADS; };
        // The compiler cannot know that the sites differ, so it would not move a load past a store.
        constexpr int AT_ONCE = RUN < 4 ? RUN : 4;
#pragma unroll
        for (int start = 0; start < RUN; start += AT_ONCE) {
            const unsigned* own = share.sites + start;
            if (start > 0 && own[0] == NO_SITE) return;
            uint4 before[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                before[i] = i == 0 || own[i] != NO_SITE ? load(sums(own[i])) : uint4{};
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                if (i > 0 && own[i] == NO_SITE) return;
                const uint4 after = add_lanes<BITS>(before[i], share.change);
                store(sums(own[i]), after);
                observe(before[i], after);
            }
        }
    }
};
