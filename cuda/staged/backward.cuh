// A layer's backward pass in one launch, for samples of any size. With U = Sᵀ G, or G itself:
//
//     dW[tap] = Σ X[neighbour(row, tap)]ᵀ · U[row]
//     db      = Σ G[row]
//     dX      = epilogue(U Wᵀ)
//
// All but dW are optional. A large graph is bound by memory traffic, and this reads X and G once
// and writes dX once. If X is RECOMPUTED, the gradients of that narrow layer can take dX's place.
//
// Block (x, y) takes the x-th INPUTS × OUTPUTS part of dW, and every gridDim.y-th piece of 128
// rows. dX needs all of U's columns, so it is only for a W that is a single part.
#pragma once

#include "ops/bias_gradient.cuh"
#include "ops/column_sums.cuh"
#include "ops/product.cuh"
#include "ops/weight_gradient.cuh"
#include "staged/operand.cuh"

// The gradients of a RECOMPUTED layer.
template <class Tile>
struct NarrowGradients {
    const View& layer;
    ColumnSums<Tile::QUADS, 4> first, second;
    ColumnSums<Tile::QUADS> bias;

    DEVICE NarrowGradients(Threads threads, const View& layer)
        : layer(layer),
          first(column_sums<Tile, 4>(threads)),
          second(first),
          bias(column_sums<Tile>(threads)) {}

    DEVICE void add(const Results<Tile::ROWS, Tile::QUADS>& g) {
        first.add(g, layer.first.input);
        second.add(g, layer.second.input);
        bias.add(g);
    }

    // One after another, packed like the weights.
    DEVICE void threadblock_write(float* to, float* scratch) const {
        const int columns = layer.matrix.columns, stride = layer.matrix.stride;
        const int upper = layer.first.input.columns, lower = layer.second.input.columns;
        first.threadblock_write(to, scratch, upper, columns);
        second.threadblock_write(to + upper * stride, scratch, lower, columns);
        bias.threadblock_write(to + (upper + lower) * stride, scratch, 1, columns);
    }
};

template <class GradientTile, class Tile, int OUTPUTS, int UNROLL>
struct REPR_C BackwardKernel {
    Tiling tiling;
    View input;
    Operand<UNROLL> gradient;
    Weights weights;  // transposed
    Window window;
    Output input_gradient;  // masked by the input
    View addend;
    bool has_bias, has_input_gradient, has_narrow_gradients;
    float* partials;  // for each y: dW as it is packed, db, and the narrow gradients
    int partial_size;

    DEVICE void run() const {
        constexpr int INPUTS = Tile::WIDTH;
        const Threads threads = block_threads(PIECE_ROWS);
        float* scratch = shared_memory();
        const Matrix x = Piece<INPUTS>::at(scratch + 4 * PIECE_ROWS);
        const Matrix u = Piece<OUTPUTS>::at(x.data + Piece<INPUTS>::SIZE);
        const Weights right = {u.data + Piece<OUTPUTS>::SIZE, OUTPUTS, INPUTS, true};

        const int across = divide_up(weights.outputs, OUTPUTS);
        const int down = divide_up(weights.inputs, INPUTS);
        const int tap = blockIdx.x / across / down % window.taps();
        const int first_input = blockIdx.x / across % down * INPUTS;
        const int first_output = blockIdx.x % across * OUTPUTS;
        const int outputs = min(OUTPUTS, weights.outputs - first_output);
        const bool sums_bias = has_bias && tap == 0 && first_input == 0;
        const Shift shift = window.shift(tap, false), unshifted = Window{}.shift(0, false);

        WeightGradient<GradientTile> weight(threads, PIECE_ROWS, INPUTS, OUTPUTS, {});
        BiasGradient bias(threads, PIECE_ROWS, OUTPUTS);
        NarrowGradients<Tile> narrow(threads, input);
        if (has_input_gradient) threadblock_stage(right, weights, 0, 0);
        for (int piece = blockIdx.y; piece < tiling.pieces(); piece += gridDim.y) {
            const PieceRows rows = tiling.piece(piece);
            threadblock_stage<INPUTS>(x, input, rows, first_input, shift);
            gradient.template threadblock_stage<OUTPUTS>(u, tiling, rows, first_output, unshifted,
                                                         true);
            if (sums_bias && 4 * bias.slices.part < outputs) {
                // These rows of G have just passed through the cache. A constant count unrolls.
                const auto g =
                    gradient.source.reader(rows.sample, first_output + 4 * bias.slices.part);
                const auto read = [&](int row) { return g(rows.first + row); };
                rows.has(rows.first + PIECE_ROWS - 1) ? bias.add_read(PIECE_ROWS, read)
                                                      : bias.add_read(rows.end - rows.first, read);
            }
            wait_for_copies();
            __syncthreads();
            weight.add(PIECE_ROWS, x, u);
            const int first_row = rows.first + warp_row();
            if (has_input_gradient && rows.has(first_row)) {
                const auto masks = [&](int column) {
                    return [&, read = x.reader(column)](int row) { return read(row - rows.first); };
                };
                Tile tile;
                warp_add_pieces(tile, u, right, OUTPUTS);
                warp_use(tile, rows.end, weights.inputs, first_row, 0, rows.is_whole,
                         [&](auto& dx) {
                             input_gradient.write(dx, addend.readers(rows.sample), masks);
                             if (has_narrow_gradients) narrow.add(dx);
                         });
            }
            __syncthreads();
        }

        const int stride = weights.stride(), weight_rows = window.taps() * weights.inputs;
        float* partial = partials + (long long)blockIdx.y * partial_size + first_output;
        weight.threadblock_write(partial + (tap * weights.inputs + first_input) * stride, scratch,
                                 weights.inputs - first_input, outputs, stride);
        if (sums_bias) bias.threadblock_write(partial + weight_rows * stride, scratch, outputs);
        if (has_narrow_gradients)
            narrow.threadblock_write(partial + (weight_rows + 1) * stride, scratch);
    }
};
