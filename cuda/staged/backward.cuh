// A layer's backward pass in one launch, for samples of any size. With U = Sᵀ G, or G itself:
//
//     dW[tap] = Σ X[neighbour(row, tap)]ᵀ · U[row]
//     db      = Σ G[row]
//     dX      = finish(U Wᵀ)
//
// All but dW are optional. A large graph is bound by memory traffic, and this reads X and G once
// and writes dX once.
//
// Block (x, y) takes the x-th INPUTS × OUTPUTS part of dW, and every gridDim.y-th piece of 128
// rows. dX needs all of U's columns, so it is only for a W that is a single part.
#pragma once

#include "ops/bias_gradient.cuh"
#include "ops/product.cuh"
#include "ops/weight_gradient.cuh"
#include "staged/operand.cuh"

template <class GradientTile, class Tile, int OUTPUTS>
struct REPR_C BackwardKernel {
    Matrix input;
    Operand gradient;
    Weights weights;  // transposed
    Output input_gradient;
    float* partials;  // for each y: dW as it is packed, then db
    Window window;
    int rows;  // of all samples
    bool has_bias, has_input_gradient;

    DEVICE void run() const {
        constexpr int INPUTS = Tile::WIDTH;
        const Threads threads = block_threads(PIECE_ROWS);
        float* scratch = shared_memory();
        const Matrix x = Piece<INPUTS>::at(scratch + 4 * PIECE_ROWS);
        const Matrix u = Piece<OUTPUTS>::at(x.data + Piece<INPUTS>::SIZE);
        const Weights right = {u.data + Piece<OUTPUTS>::SIZE, OUTPUTS, INPUTS, true};

        const int across = divide_up(weights.outputs, OUTPUTS);
        const int down = divide_up(weights.inputs, INPUTS), tap = blockIdx.x / across / down;
        const int first_input = blockIdx.x / across % down * INPUTS;
        const int first_output = blockIdx.x % across * OUTPUTS;
        const int outputs = min(OUTPUTS, weights.outputs - first_output);
        const bool sums_bias = has_bias && blockIdx.x < across;
        const Shift shift = window.shift(tap, false), unshifted = Window{}.shift(0, false);

        WeightGradient<GradientTile> weight(threads, PIECE_ROWS, INPUTS, OUTPUTS, {});
        BiasGradient bias(threads, PIECE_ROWS, OUTPUTS);
        if (has_input_gradient) threadblock_stage(right, weights, 0, 0);
        for (int first = blockIdx.y * PIECE_ROWS; first < rows; first += gridDim.y * PIECE_ROWS) {
            threadblock_stage<INPUTS>(x, input, {first, first_input, rows}, shift);
            gradient.threadblock_stage<OUTPUTS>(u, {first, first_output, rows}, unshifted, true);
            if (sums_bias && 4 * bias.slices.part < outputs) {
                // These rows of G have just passed through the cache. A constant count unrolls.
                const Matrix g = gradient.matrix.from(first, first_output);
                rows - first >= PIECE_ROWS ? bias.add(PIECE_ROWS, g) : bias.add(rows - first, g);
            }
            __syncthreads();
            weight.add(PIECE_ROWS, x, u);
            const int warp_row = first + threads.index / WARP * WARP;
            if (has_input_gradient && warp_row < rows) {
                Tile tile;
                warp_add_pieces(tile, u, right, OUTPUTS);
                warp_store(tile, input_gradient, rows, warp_row, 0);
            }
            __syncthreads();
        }

        const int stride = weights.stride(), weight_rows = window.taps() * weights.inputs;
        float* partial =
            partials + (long long)blockIdx.y * (weight_rows + 1) * stride + first_output;
        weight.threadblock_write(partial + (tap * weights.inputs + first_input) * stride, scratch,
                                 weights.inputs - first_input, outputs, stride);
        if (sums_bias) bias.threadblock_write(partial + weight_rows * stride, scratch, outputs);
    }
};
