// A dense product or a periodic convolution, or with transposed weights the adjoint of either:
//
//     output[row] = epilogue(Σ input[neighbour(row, tap)] · W[tap])
//
// The rows of all samples form one tall matrix. Each warp takes a Tile of the output at a time and
// holds it in registers; tiles/ has one kind for the FMA units and one for the tensor cores.
#pragma once

#include "core/output.cuh"
#include "core/weights.cuh"
#include "core/window.cuh"

// Calls use(results) for a tile whose corner lies inside a result of `rows` × `columns` in all.
// `rows_are_whole` promises that tiles fill the rows.
template <class Tile, class Use>
DEVICE void warp_use(Tile& tile, int rows, int columns, int first_row, int first_column,
                     bool rows_are_whole, Use use) {
    const auto use_as = [&](bool is_whole) {
        Results<Tile::ROWS, Tile::QUADS> results = {tile.sums, {}, {}, is_whole, rows, columns};
        unrolled<Tile::ROWS, Tile::QUADS>([&](int r, int q) {
            results.rows[r] = first_row + Tile::row(r);
            results.columns[q] = first_column + Tile::column(q);
        });
        use(results);
    };
    // Only a tile on an edge pays for branches, which also keep its loads apart.
    if ((rows_are_whole || first_row + Tile::HEIGHT <= rows) &&
        within(first_column + Tile::WIDTH - 4, 4 * divide_up(columns, 4), Tile::WIDTH)) {
        use_as(true);
    } else {
        use_as(false);
    }
}

// Deals the tiles of an output out to the warps. fill(tile, first_row, first_column) computes one.
template <class Tile, class Fill, class Epilogue>
DEVICE void threadblock_tiles(Threads threads, int samples, Fill fill, const Output& output,
                              Epilogue epilogue) {
    const int rows = samples * output.matrix.rows, columns = output.matrix.columns;
    const int across = divide_up(columns, Tile::WIDTH);
    const Threads warps = {threads.index / WARP, threads.count / WARP};
    warps.for_each(divide_up(rows, Tile::HEIGHT) * across, [&](unsigned index) {
        const int first_row = index / across * Tile::HEIGHT;
        const int first_column = index % across * Tile::WIDTH;
        Tile tile;
        fill(tile, first_row, first_column);
        warp_use(tile, rows, columns, first_row, first_column, rows % Tile::HEIGHT == 0,
                 [&](auto& results) {
                     output.write(results);
                     epilogue(results);
                 });
    });
}

// For an input in shared memory. With few channels, finding neighbours costs more than multiplying,
// unless the taps are unrolled.
template <class Tile, int UNROLLED_TAPS = 1, class Epilogue = NoEpilogue>
DEVICE void threadblock_product(Threads threads, int samples, const Matrix& input,
                                const Weights& weights, const Window& window, const Output& output,
                                Epilogue epilogue = {}) {
    const int rows = samples * input.rows;
    const auto multiply = [&](Tile& tile, int first_row, int first_column) {
#pragma unroll(UNROLLED_TAPS)
        for (int tap = 0; tap < window.taps(); ++tap) {
            const Shift shift = window.shift(tap, weights.is_transposed);
            const float* left[Tile::ROWS];
#pragma unroll
            for (int r = 0; r < Tile::ROWS; ++r) {
                left[r] = input.at(shift(clamped(first_row + Tile::row(r), rows, Tile::HEIGHT)), 0);
            }
            tile.warp_add(left, weights.tap(tap), first_column, weights.depth());
        }
    };
    threadblock_tiles<Tile>(threads, samples, multiply, output, epilogue);
}
