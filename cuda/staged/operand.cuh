// Brings a piece of a product's left operand into shared memory, with zeros past its edges.
//
// A stored operand is copied in the background; `wait_for_copies` ends that. The operand may also
// be S X, computed on the way, so that a graph layer's sparse product never visits global memory.
// A thread takes one quad of columns in several rows, and its neighbours take the rest of those
// rows.
#pragma once

#include "core/window.cuh"
#include "staged/piece.cuh"
#include "staged/view.cuh"

// This thread's quads in a piece of COLUMNS columns: one in each of PASSES rows.
template <int COLUMNS>
struct OwnQuads {
    static constexpr int PASSES = COLUMNS / 4;

    DEVICE static int column() { return 4 * (block_threads(PIECE_ROWS).index % PASSES); }
    DEVICE static int row(int pass) {
        return block_threads(PIECE_ROWS).index / PASSES + pass * (PIECE_ROWS / PASSES);
    }
};

template <int COLUMNS>
DEVICE void threadblock_stage(const Matrix& piece, const View& from, const PieceRows& rows,
                              int first_column, Shift shift) {
    using Own = OwnQuads<COLUMNS>;
    const bool has_column = within(first_column + Own::column(), from.matrix.columns, COLUMNS);
    const int column = has_column ? first_column + Own::column() : 0;
    const auto read = from.reader(rows.sample, column);
#pragma unroll
    for (int pass = 0; pass < Own::PASSES; ++pass) {
        const bool exists = has_column && rows.has(rows.first + Own::row(pass));
        const int own = rows.first + (exists ? Own::row(pass) : 0);
        const int row = shift.moves() ? shift(own) : own;
        float* to = piece.at(Own::row(pass), Own::column());
        if (from.storage == STORED) {
            copy_async(to, from.matrix.at(row, column), exists);
        } else {
            const float4 value = read(row);
            store_quad(to, exists ? value : float4{});
        }
    }
}

template <int UNROLL>
struct REPR_C Operand {
    View source;
    bool is_propagated;
    Sparse<unsigned, UNROLL> support;
    Matrix segments;
    bool is_saved;
    float* saved;  // where a later op wants S X

    // A propagated operand is never shifted.
    template <int COLUMNS>
    DEVICE void threadblock_stage(const Matrix& piece, const Tiling& tiling, const PieceRows& rows,
                                  int first_column, Shift shift, bool saves) const {
        if (!is_propagated)
            return ::threadblock_stage<COLUMNS>(piece, source, rows, first_column, shift);
        using Own = OwnQuads<COLUMNS>;
        constexpr int AT_ONCE = Own::PASSES < 4 ? Own::PASSES : 4;
        const Matrix &x = source.matrix, copy = {saved, tiling.rows, x.columns, x.stride};
        const int column = first_column + Own::column();
        const bool has_column = within(column, x.columns, COLUMNS);
        const auto read = source.reader(rows.sample, has_column ? column : 0);
#pragma unroll 1
        for (int pass = 0; pass < Own::PASSES; pass += AT_ONCE) {
            int samples[AT_ONCE], nodes[AT_ONCE];
            unrolled<AT_ONCE, 1>([&](int i, int) {
                const int own = rows.first + Own::row(pass + i),
                          row = rows.has(own) ? own : rows.first;
                samples[i] = tiling.sample_of(rows, row);
                nodes[i] = row - samples[i] * tiling.rows;
            });
            const auto neighbour = [&](int i, int, bool is_hub, unsigned row) {
                if (source.storage != STORED) return read(samples[i] * x.rows + row);
                return Neighbours{x, segments}.load(samples[i], is_hub, row, column);
            };
            float4 sums[AT_ONCE][1] = {};
            if (has_column) sparse_rows(support, nodes, neighbour, sums);
            unrolled<AT_ONCE, 1>([&](int i, int) {
                const int row = rows.first + Own::row(pass + i);
                const bool exists = rows.has(row);
                store_quad(piece.at(Own::row(pass + i), Own::column()),
                           exists ? sums[i][0] : float4{});
                if (saves && is_saved && exists && has_column)
                    store_quad(copy.at(row, column), sums[i][0]);
            });
        }
    }
};
