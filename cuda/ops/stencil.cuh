// S X on a lattice, where nearby rows have neighbours in common.
//
// A thread takes one quad of columns in a patch of ROWS rows, and loads each of their neighbours
// once: 20 loads in place of 40, for 4 × 2 sites of a square lattice. All patches have one shape.
// Bit r of the i-th of READERS says whether the patch's row r takes its i-th neighbour.
#pragma once

#include "core/output.cuh"

template <int INDEX_BITS, int ROWS, unsigned... READERS>
struct Stencil {
    const uint4* patches;  // for each, its rows and then its neighbours, padded to 16 bytes
    float scale;           // the value of every entry
    bool is_kept;          // whether a patch may stay in registers from one tile to the next
};

template <int INDEX_BITS, int ROWS, unsigned... READERS, class Epilogue = NoEpilogue>
DEVICE void apply_stencil(Threads threads, int samples,
                          const Stencil<INDEX_BITS, ROWS, READERS...>& stencil, const Matrix& input,
                          const Output& output, Epilogue epilogue = {}) {
    constexpr int NEIGHBOURS = sizeof...(READERS), PER_WORD = 32 / INDEX_BITS;
    constexpr int LOADS = ((ROWS + NEIGHBOURS) * INDEX_BITS + 127) / 128;
    const int quads = input.quads(), patches = output.matrix.rows / ROWS;
    threads.for_each(samples * patches * quads, [&](unsigned item) {
        const int column = 4 * (item % quads), sample = item / quads / patches;
        unsigned words[4 * LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            const uint4* from = stencil.patches + item / quads % patches * LOADS + i;
            const uint4 four = stencil.is_kept ? load_constant(from) : load(from);
            words[4 * i] = four.x, words[4 * i + 1] = four.y;
            words[4 * i + 2] = four.z, words[4 * i + 3] = four.w;
        }
        const auto index = [&](int i) {
            return words[i / PER_WORD] >> i % PER_WORD * INDEX_BITS & (1 << INDEX_BITS) - 1;
        };

        float4 sums[ROWS][1] = {};
        int next = ROWS;
        const auto add = [&](unsigned readers) {
            const float4 x = load_quad(input.at(sample, index(next++), column));
            unrolled<ROWS, 1>([&](int r, int) {
                if (readers >> r & 1) add_product(sums[r][0], stencil.scale, x);
            });
        };
        (add(READERS), ...);

        Results<ROWS, 1> results = {sums, {}, {column}};
        unrolled<ROWS, 1>(
            [&](int r, int) { results.rows[r] = sample * output.matrix.rows + index(r); });
        output.write(results);
        epilogue(results);
    });
}
