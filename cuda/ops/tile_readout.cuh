// A readout that starts in the epilogue of the last product, whose result is then never stored.
//
// Each thread adds up the rows that it holds, and leaves a shorter sum to `SumRows`. It keeps the
// ReLU's mask as the bits of one register, until the gradient comes back to the same tile. A tile
// must lie within one sample.
#pragma once

#include "ops/product.cuh"
#include "ops/readout.cuh"

// `partial_sums` has a row for each Tile::ROWS of the result.
template <class Tile>
DEVICE void store_row_sums(const Results<Tile::ROWS, Tile::QUADS>& y, const Matrix& partial_sums) {
    const unsigned first = y.rows[0];
    const int row = first / Tile::HEIGHT * (Tile::HEIGHT / Tile::ROWS) + first % Tile::HEIGHT;
    float4 sums[Tile::QUADS] = {};
    y.for_each([&](int r, int q) {
        sums[q] = r == 0 ? y.values[r][q] : sums[q] + y.values[r][q];
        if (r == Tile::ROWS - 1) store_quad(partial_sums.at(row, y.columns[q]), sums[q]);
    });
}

template <int ROWS, int QUADS>
DEVICE unsigned positive_bits(const Results<ROWS, QUADS>& y) {
    static_assert(4 * ROWS * QUADS <= 32, "the mask must fit in a register");
    unsigned bits = 0;
    y.for_each([&](int r, int q) { bits |= positive_bits(y.values[r][q]) << 4 * (r * QUADS + q); });
    return bits;
}

// The readout's gradient, where each warp has at most one tile.
template <class Tile, class Epilogue = NoEpilogue>
DEVICE void repeat_masked(Threads threads, int samples, const RepeatRow& source, unsigned bits,
                          const Output& output, Epilogue epilogue = {}) {
    const auto repeat = [&](Tile& tile, int first_row, int first_column) {
#pragma unroll
        for (int q = 0; q < Tile::QUADS; ++q) {
            const int column = first_column + Tile::column(q);
            if (!within(column, source.input.columns, Tile::WIDTH)) continue;
            const float4 gradient = source(first_row / output.matrix.rows, 0, column);
            unrolled<Tile::ROWS, 1>([&](int r, int) {
                tile.sums[r][q] = masked(gradient, bits >> 4 * (r * Tile::QUADS + q));
            });
        }
    };
    threadblock_tiles<Tile>(threads, samples, repeat, output, epilogue);
}
