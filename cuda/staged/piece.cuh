// The 128 rows of a large result that a block works on at a time, and their place in shared memory.
#pragma once

#include "core/weights.cuh"

// A block has a thread for each row of a piece, and a warp for each 32.
enum REPR_C PieceShape { PIECE_ROWS = 128 };

// Rows are an odd number of quads apart, so that eight in a column cover all banks.
template <int COLUMNS>
struct Piece {
    static constexpr int STRIDE = 4 * (COLUMNS / 4 | 1), SIZE = PIECE_ROWS * STRIDE;

    DEVICE static Matrix at(float* data) { return {data, PIECE_ROWS, COLUMNS, STRIDE}; }
};

// The rows of a piece, counted through all samples.
struct PieceRows {
    int first, end;
    bool is_whole;
    int sample;  // if the tiling keeps samples apart

    DEVICE bool has(int row) const { return is_whole || row < end; }
};

// How the rows of all samples are cut into pieces.
struct REPR_C Tiling {
    int rows;  // of one sample
    int samples;
    bool keeps_samples_apart;

    DEVICE int pieces() const {
        return keeps_samples_apart ? samples * divide_up(rows, PIECE_ROWS)
                                   : divide_up(samples * rows, PIECE_ROWS);
    }

    DEVICE PieceRows piece(unsigned index) const {
        const bool is_whole = rows % PIECE_ROWS == 0;
        if (!keeps_samples_apart) return {int(index) * PIECE_ROWS, samples * rows, is_whole, 0};
        const int sample = index / divide_up(rows, PIECE_ROWS);
        const int first = index % divide_up(rows, PIECE_ROWS) * PIECE_ROWS;
        return {sample * rows + first, (sample + 1) * rows, is_whole, sample};
    }

    DEVICE int sample_of(const PieceRows& piece, unsigned row) const {
        return keeps_samples_apart ? piece.sample : row / rows;
    }
};

// Fills `piece` with W or Wᵀ from a corner, with zeros past its edges. A thread moves 4 × 4 values.
DEVICE void threadblock_stage(const Weights& piece, const Weights& from, int first_k,
                              int first_column) {
    const int across = piece.outputs / 4;
    block_threads(PIECE_ROWS).for_each(piece.inputs / 4 * across, [&](unsigned item) {
        const int k = 4 * (item / across), column = 4 * (item % across);
        float4 block[4] = {};
        if (first_k + k < from.depth() && first_column + column < from.columns()) {
            from.load_block(first_k + k, first_column + column, block);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) store_quad(piece.row(k + i) + column, block[i]);
    });
}

// The first of the 32 rows that this warp takes in a piece.
DEVICE int warp_row() { return block_threads(PIECE_ROWS).index / WARP * WARP; }

// Adds the product of two pieces to a tile of 32 rows.
template <class Tile>
DEVICE void warp_add_pieces(Tile& tile, const Matrix& left, const Weights& right, int depth) {
    static_assert(Tile::HEIGHT == WARP, "the block's warps must cover a piece");
    const float* rows[Tile::ROWS];
#pragma unroll
    for (int r = 0; r < Tile::ROWS; ++r) rows[r] = left.at(warp_row() + Tile::row(r), 0);
    tile.warp_add(rows, right, 0, depth);
}
