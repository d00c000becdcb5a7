// A block's Markov chain on one tile, with the delayed acceptance of monte_carlo/src/metropolis.rs.
// With c(move) = β max(0, estimate − Δ Σ μ n − margin) and an exponential variate t, a move
//
//     passes the screen   if c(move) ≤ t,
//     is then accepted    if β (ΔE − Δ Σ μ n) ≤ t − c(its reverse, once it is made).
//
// A move that fails changes nothing. So up to four warps screen the next proposals side by side,
// the whole block makes the first that passes, and the chain goes on from the draw after that one.
// Most moves that pass are accepted, so the next screening does not wait for the verdict, which the
// last warp reaches meanwhile. If it is against the move, that is taken back and the screening
// repeated. The result is the chain that one thread would make.
#pragma once

#include "replicas/screen.cuh"

constexpr int SCREENING_WARPS = WARPS > 4 ? 4 : WARPS - 1;
constexpr int PROPOSALS = SCREENING_WARPS * 32 / SCREEN_LANES;

// What the warps tell each other. Turns use the two copies alternately, which saves a barrier.
struct Board {
    Move proposals[2][PROPOSALS];
    // Whether each passes, and then whether the last move is rejected.
    int flags[2][PROPOSALS + 1];
    // Each warp's part of that move's change of energy.
    double changes[WARPS];
    unsigned starts[COMPONENTS + 1];
};
static_assert(WARPS > 1 && sizeof(Board) <= BOARD_BYTES);

// What a replica's next moves go by.
struct Thermostat {
    double beta, margin;
    Bits seed;
};

template <class Head>
struct Chain {
    const NetworkTables& network;
    const ScreenTables& screen;
    const Head& head;
    const Sites& tile;
    const Proposer& proposer;
    Board* board;
    Thermostat thermostat;

    DEVICE void threadblock_advance(long long count) const {
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        // Where the last turn's move stands on the board, if that awaits its verdict.
        const Move* made = nullptr;
        long long next = 0;
        for (int turn = 0; next < count || made; turn ^= 1) {
            int* flags = board->flags[turn];
            if (warp < SCREENING_WARPS) {
                const int slot = threadIdx.x / SCREEN_LANES;
                const Move move = proposer.propose(Draw(thermostat.seed, next + slot));
                const bool passes = warp_estimated_cost(move) <= move.threshold;
                if (threadIdx.x % SCREEN_LANES == 0) {
                    store(board->proposals[turn] + slot, move);
                    store(flags + slot, int(passes && next + slot < count));
                }
            } else if (warp == WARPS - 1) {
                const bool is_rejected = made && !warp_accepts(load(made));
                if (lane == 0) store(flags + PROPOSALS, int(is_rejected));
            }
            __syncthreads();
            const unsigned raised = warp_ballot(lane <= PROPOSALS && load(flags + lane));
            if (raised >> PROPOSALS) {
                threadblock_make<false>(load(made).reversed());
                made = nullptr;
            } else if (raised) {
                const int slot = __ffs(raised) - 1;
                made = board->proposals[turn] + slot, next += slot + 1;
                threadblock_make<true>(load(made));
            } else {
                made = nullptr, next += PROPOSALS;
            }
        }
    }

    DEVICE double warp_estimated_cost(const Move& move) const {
        const int sublattice = proposer.sublattices.of(move.site);
        const double estimate = screen.warp_estimate<Head::BITS>(move, sublattice, tile.sums);
        const double least = estimate - proposer.chemical_work(move) - thermostat.margin;
        return least > 0 ? thermostat.beta * least : 0;
    }

    // Judges a move that has been made.
    DEVICE bool warp_accepts(const Move& move) const {
        const auto own_change = [&](unsigned site, int from, int to) {
            const double* energies = network.site_energies + site % BASIS * SPECIES;
            return load_constant(energies + to) - load_constant(energies + from);
        };
        const int lane = threadIdx.x % 32;
        double change = warp_sum<32>(lane < WARPS ? load(board->changes + lane) : 0.0);
        change += own_change(move.site, move.from, move.to) - proposer.chemical_work(move);
        if (move.is_swap()) change += own_change(move.partner, move.to, move.from);
        return thermostat.beta * change <= move.threshold - warp_estimated_cost(move.reversed());
    }

    // A flip reads no occupant of its own site, so that one may change meanwhile.
    template <bool MEASURES>
    DEVICE void threadblock_make(const Move& move) const {
        double change = 0;
        const auto make = [&](const Flip<Head::BITS>& flip, unsigned site, int to) {
            if (threadIdx.x == 0) store(tile.occupants + site, Occupant(to));
            if constexpr (MEASURES) {
                change += head.threadblock_make(flip);
            } else {
                head.threadblock_add(flip);
            }
        };
        const Flip<Head::BITS> first(network, tile, move.site, move.from, move.to, NO_SITE);
        if (move.is_swap()) {
            const Flip<Head::BITS> second(network, tile, move.partner, move.to, move.from,
                                          move.site);
            make(first, move.site, move.to);
            if (threadIdx.x == 0) proposer.swap(move);
            __syncthreads();
            make(second, move.partner, move.from);
        } else {
            make(first, move.site, move.to);
        }
        if constexpr (MEASURES) {
            change = warp_sum<32>(change);
            if (threadIdx.x % 32 == 0) store(board->changes + threadIdx.x / 32, change);
        }
        __syncthreads();
    }
};
