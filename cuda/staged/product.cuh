// A whole layer in one launch, for samples of any size:
//
//     output[row] = epilogue(Σ (S X)[neighbour(row, tap)] · W[tap])
//
// where S and the window are optional. A block takes 128 rows by Tile::WIDTH columns of the output,
// and passes the operands through shared memory DEPTH terms at a time. Blocks that share rows are
// neighbours in the grid, so all but one find them in L2.
//
// Before a readout, a block writes only the sum of its rows, and for the backward pass their mask.
//
// A deep product with few rows, as after `flatten`, would leave the GPU idle. Then blockIdx.y takes
// every gridDim.y-th step of the depth, and the partial results lie side by side in the output.
#pragma once

#include "ops/column_sums.cuh"
#include "ops/product.cuh"
#include "staged/operand.cuh"

template <class Tile, int DEPTH, int UNROLL>
struct REPR_C ProductKernel {
    Tiling tiling;
    Operand<UNROLL> input;
    Weights weights;
    Window window;
    Output output;
    View addend, mask;
    bool is_split, has_readout, keeps_mask;
    float* row_sums;  // a row for each piece

    DEVICE void run() const {
        const Matrix left = Piece<DEPTH>::at(shared_memory());
        const Weights right = {left.data + Piece<DEPTH>::SIZE, DEPTH, Tile::WIDTH, true};
        const int columns = weights.columns(), across = divide_up(columns, Tile::WIDTH);
        const int piece = blockIdx.x / across, first_column = blockIdx.x % across * Tile::WIDTH;
        const int share = is_split ? blockIdx.y : 0, shares = is_split ? gridDim.y : 1;
        const PieceRows rows = tiling.piece(piece);

        Tile tile;
        for (int tap = 0; tap < window.taps(); ++tap) {
            const Shift shift = window.shift(tap, weights.is_transposed);
            for (int k = share * DEPTH; k < weights.depth(); k += shares * DEPTH) {
                threadblock_stage(right, weights.tap(tap), k, first_column);
                input.template threadblock_stage<DEPTH>(left, tiling, rows, k, shift,
                                                        first_column == 0);
                wait_for_copies();
                __syncthreads();
                const int quads = divide_up(min(DEPTH, weights.depth() - k), 4);
                warp_add_pieces(tile, left, right, 4 * quads);
                __syncthreads();
            }
        }

        Output own = output;
        own.matrix.data += share * 4 * output.matrix.quads();
        auto sums = column_sums<Tile>(block_threads(PIECE_ROWS));
        const auto finish = [&](auto& y) {
            own.write(y, addend.readers(rows.sample), mask.readers(rows.sample));
            if (has_readout) sums.add(y);
            if (!keeps_mask) return;
            y.for_each([&](int r, int q) {
                const unsigned char bits = positive_bits(y.values[r][q]);
                store(mask_at(output.matrix, y.rows[r], y.columns[q]), bits);
            });
        };
        const int first_row = rows.first + warp_row();
        if (rows.has(first_row)) {
            warp_use(tile, rows.end, columns, first_row, first_column, rows.is_whole, finish);
        }
        if (has_readout) {
            float* to = row_sums + piece * output.matrix.stride + first_column;
            sums.threadblock_write(to, left.data, 1, columns - first_column);
        }
    }
};
