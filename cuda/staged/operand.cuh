// Brings a piece of a product's operands from global into shared memory, for samples that are too
// large to stay there.
//
// The left operand may be S X, computed on the way, so that a graph layer's sparse product never
// visits global memory. A thread takes one quad of columns in several rows, and its neighbours take
// the rest of those rows.
#pragma once

#include "core/sparse.cuh"
#include "core/weights.cuh"
#include "core/window.cuh"

// A block has a thread for each row of a piece, and a warp for each 32.
constexpr int PIECE_ROWS = 128;

// Rows are an odd number of quads apart, so that eight in a column cover all banks.
template <int COLUMNS>
struct Piece {
    static constexpr int STRIDE = 4 * (COLUMNS / 4 | 1), SIZE = PIECE_ROWS * STRIDE;

    DEVICE static Matrix at(float* data) { return {data, PIECE_ROWS, COLUMNS, STRIDE}; }
};

// Where a piece lies in an operand of `rows` rows in all.
struct Corner {
    int row, column, rows;
};

// Fills a piece, with zeros past the operand's edges. read(rows, column, values) gives AT_ONCE
// quads. What it gives also goes to `saved`, unless that is null.
template <int COLUMNS, int AT_ONCE, class Read>
DEVICE void threadblock_fill(const Matrix& piece, Corner corner, const Matrix& saved, Read read) {
    constexpr int QUADS = COLUMNS / 4, COUNT = QUADS < AT_ONCE ? QUADS : AT_ONCE;
    const int thread = block_threads(PIECE_ROWS).index, own_column = 4 * (thread % QUADS);
    const int column = corner.column + own_column;
    const auto own_row = [&](int pass) { return thread / QUADS + pass * (PIECE_ROWS / QUADS); };
#pragma unroll 1
    for (int pass = 0; pass < QUADS; pass += COUNT) {
        int rows[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            rows[i] = min(corner.row + own_row(pass + i), corner.rows - 1);
        float4 values[COUNT][1] = {};
        if (column < saved.columns) read(rows, column, values);
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const bool exists = corner.row + own_row(pass + i) < corner.rows;
            store_quad(piece.at(own_row(pass + i), own_column), exists ? values[i][0] : float4{});
            if (saved.data && exists && column < saved.columns) {
                store_quad(saved.at(rows[i], column), values[i][0]);
            }
        }
    }
}

template <int COLUMNS>
DEVICE void threadblock_stage(const Matrix& piece, const Matrix& from, Corner corner, Shift shift) {
    const Matrix unsaved = {nullptr, from.rows, from.columns, from.stride};
    threadblock_fill<COLUMNS, 8>(piece, corner, unsaved, [&](auto& rows, int column, auto& values) {
        constexpr int COUNT = sizeof(rows) / sizeof(int);
        if (shift.moves()) unrolled<COUNT, 1>([&](int i, int) { rows[i] = shift(rows[i]); });
        unrolled<COUNT, 1>([&](int i, int) { values[i][0] = load_quad(from.at(rows[i], column)); });
    });
}

struct REPR_C Operand {
    Matrix matrix;
    Sparse<unsigned, 2> support;
    float* saved;  // where a later op wants S X, or null
    bool is_propagated;
    int rows;  // of one sample of the operand

    // A propagated operand is never shifted.
    template <int COLUMNS>
    DEVICE void threadblock_stage(const Matrix& piece, Corner corner, Shift shift,
                                  bool saves) const {
        if (!is_propagated) return ::threadblock_stage<COLUMNS>(piece, matrix, corner, shift);
        const Matrix copy = {saves ? saved : nullptr, rows, matrix.columns, matrix.stride};
        threadblock_fill<COLUMNS, 4>(
            piece, corner, copy, [&](auto& from, int column, auto& values) {
                constexpr int COUNT = sizeof(from) / sizeof(int);
                int nodes[COUNT];
                const float* inputs[COUNT][1];
                unrolled<COUNT, 1>([&](int i, int) {
                    nodes[i] = unsigned(from[i]) % rows;
                    inputs[i][0] = matrix.at(unsigned(from[i]) / rows, 0, column);
                });
                sparse_rows(support, nodes, inputs, matrix.stride, values);
            });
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

// Adds the product of two pieces to a tile of 32 rows.
template <class Tile>
DEVICE void warp_add_pieces(Tile& tile, const Matrix& left, const Weights& right, int depth) {
    static_assert(Tile::HEIGHT == WARP, "the block's warps must cover a piece");
    const float* rows[Tile::ROWS];
#pragma unroll
    for (int r = 0; r < Tile::ROWS; ++r) {
        rows[r] = left.at(block_threads(PIECE_ROWS).index / WARP * WARP + Tile::row(r), 0);
    }
    tile.warp_add(rows, right, 0, depth);
}
