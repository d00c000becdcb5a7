// A whole layer in one launch, for samples of any size:
//
//     output[row] = finish(Σ (S X)[neighbour(row, tap)] · W[tap])
//
// where S and the window are optional. A block takes 128 rows by Tile::WIDTH columns of the output,
// and passes the operands through shared memory DEPTH terms at a time. Blocks that share rows are
// neighbours in the grid, so all but one find them in L2.
//
// A deep product with few rows, as after `flatten`, would leave the GPU idle. Then blockIdx.y takes
// every gridDim.y-th step of the depth, and the partial results lie side by side in the output.
#pragma once

#include "ops/product.cuh"
#include "staged/operand.cuh"

template <class Tile, int DEPTH>
struct REPR_C ProductKernel {
    Operand input;
    Weights weights;
    Output output;
    Window window;
    int rows;  // of all samples

    DEVICE void run() const {
        const Matrix left = Piece<DEPTH>::at(shared_memory());
        const Weights right = {left.data + Piece<DEPTH>::SIZE, DEPTH, Tile::WIDTH, true};
        const int across = divide_up(weights.columns(), Tile::WIDTH);
        const int first_row = blockIdx.x / across * PIECE_ROWS;
        const int first_column = blockIdx.x % across * Tile::WIDTH;

        Tile tile;
        for (int tap = 0; tap < window.taps(); ++tap) {
            const Shift shift = window.shift(tap, weights.is_transposed);
            for (int k = blockIdx.y * DEPTH; k < weights.depth(); k += gridDim.y * DEPTH) {
                threadblock_stage(right, weights.tap(tap), k, first_column);
                input.threadblock_stage<DEPTH>(left, {first_row, k, rows}, shift,
                                               first_column == 0);
                __syncthreads();
                const int quads = divide_up(min(DEPTH, weights.depth() - k), 4);
                warp_add_pieces(tile, left, right, 4 * quads);
                __syncthreads();
            }
        }
        const int warp_row = first_row + threadIdx.x / WARP * WARP;
        Output own = output;
        own.matrix.data += blockIdx.y * 4 * output.matrix.quads();
        if (warp_row < rows) warp_store(tile, own, rows, warp_row, first_column);
    }
};
