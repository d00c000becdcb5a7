// The proposals of monte_carlo/src/moves.rs. A site is taken at random. On an open sublattice it
// gets another occupant, and on any other it swaps with an unlike site of the same sublattice.
//
// The sites that can move are listed by component, in ascending order. A warp lists a component,
// 32 candidates at a time.
#pragma once

#include "replicas/random.cuh"

constexpr int COMPONENTS = SUBLATTICES * SPECIES;

struct alignas(16) Move {
    // The partner is NO_SITE unless the move is a swap.
    unsigned site, partner;
    // Where the two stand in the list.
    unsigned place, partner_place;
    // The site's occupant before and after.
    int from, to;
    // That of its draw.
    float threshold;

    DEVICE bool is_swap() const { return partner != NO_SITE; }

    // The move that takes it back, once it is made.
    DEVICE Move reversed() const {
        return {site, partner, partner_place, place, to, from, threshold};
    }
};

struct Proposer {
    const SublatticeTables& sublattices;
    const Occupant* occupants;
    unsigned* list;
    // [COMPONENTS + 1]: where each component's sites start. An open sublattice has all its sites
    // under occupant 0.
    unsigned* starts;

    // Lists those of some sites that can move.
    DEVICE void threadblock_list(const unsigned* candidates, int count) const {
        const int warp = threadIdx.x / 32;
        for (int component = warp; component < COMPONENTS; component += WARPS) {
            const unsigned size = warp_find(component, candidates, count, nullptr);
            if (threadIdx.x % 32 == 0) store(starts + component + 1, size);
        }
        __syncthreads();
        if (threadIdx.x == 0) add_up_sizes();
        __syncthreads();
        for (int component = warp; component < COMPONENTS; component += WARPS) {
            const unsigned start = load(starts + component);
            if (start < load(starts + component + 1)) {
                warp_find(component, candidates, count, list + start);
            }
        }
        __syncthreads();
    }

    DEVICE unsigned movable() const { return load(starts + COMPONENTS); }

    DEVICE Move propose(const Draw& draw) const {
        const unsigned place = below(movable(), draw.first), site = load(list + place);
        const int from = load(occupants + site), sublattice = sublattices.of(site);
        const int first = sublattice * SPECIES;
        if (const unsigned choices = load_constant(sublattices.choices + sublattice)) {
            // The last occupant stands in for the present one, should that be drawn.
            const Occupant* own = sublattices.occupants + first;
            const int drawn = load_constant(own + below(choices - 1, draw.second));
            const int to = drawn == from ? load_constant(own + choices - 1) : drawn;
            return {site, NO_SITE, place, place, from, to, draw.threshold};
        }
        const unsigned start = load(starts + first), end = load(starts + first + SPECIES);
        const unsigned first_alike = load(starts + first + from);
        const unsigned alike = load(starts + first + from + 1) - first_alike;
        const unsigned drawn = start + below(end - start - alike, draw.second);
        const unsigned other = drawn < first_alike ? drawn : drawn + alike;
        const unsigned partner = load(list + other);
        return {site, partner, place, other, from, load(occupants + partner), draw.threshold};
    }

    // The change of Σ μ n. Potentials are zero where sites swap.
    DEVICE double chemical_work(const Move& move) const {
        return sublattices.potential(move.site, move.to) -
               sublattices.potential(move.site, move.from);
    }

    // Keeps the list in order after a swap. One thread calls it.
    DEVICE void swap(const Move& move) const {
        store(list + move.place, move.partner);
        store(list + move.partner_place, move.site);
    }

    // Counts a component's sites among the candidates, and writes them `to` there unless it is
    // null.
    DEVICE unsigned warp_find(int component, const unsigned* candidates, int count,
                              unsigned* to) const {
        const int lane = threadIdx.x % 32;
        unsigned found = 0;
        for (int index = lane; index < count + lane; index += 32) {
            const unsigned site = index < count ? load_constant(candidates + index) : NO_SITE;
            const bool is_own = site != NO_SITE && component_of(site) == component;
            const unsigned own = warp_ballot(is_own);
            if (to && is_own) store(to + found + __popc(own & ((1u << lane) - 1)), site);
            found += __popc(own);
        }
        return found;
    }

    DEVICE int component_of(unsigned site) const {
        const int sublattice = sublattices.of(site);
        const bool is_open = load_constant(sublattices.choices + sublattice) > 0;
        return sublattice * SPECIES + (is_open ? 0 : load(occupants + site));
    }

    // Turns sizes into starts. A sublattice with no choice of occupants has no site that can move.
    DEVICE void add_up_sizes() const {
        unsigned end = 0;
        store(starts, end);
        for (int sublattice = 0; sublattice < SUBLATTICES; ++sublattice) {
            unsigned *sizes = starts + sublattice * SPECIES + 1, present = 0;
            for (int i = 0; i < SPECIES; ++i) present += load(sizes + i) > 0;
            const bool can_move =
                present > 1 || load_constant(sublattices.choices + sublattice) > 1;
            for (int i = 0; i < SPECIES; ++i) {
                end += can_move ? load(sizes + i) : 0;
                store(sizes + i, end);
            }
        }
    }
};
