// Sums over the rows of a result G, taken in an op's epilogue while G is in registers:
//
//     Σ G[row]                   a bias's gradient, or a readout
//     Σ X[row][i] · G[row]       row i of a weight's gradient, for a narrow X of up to ROWS columns
//
// Each thread must keep to the same columns: `width` neighbouring threads span QUADS runs of them.
#pragma once

#include "core/output.cuh"
#include "core/slices.cuh"

template <int QUADS, int ROWS = 1>
struct ColumnSums {
    Slices slices;
    float4 sums[ROWS][QUADS] = {};

    DEVICE ColumnSums(Threads threads, int width) : slices(threads, width, threads.count) {}

    template <int HELD>
    DEVICE void add(const Results<HELD, QUADS>& g) {
        g.for_each([&](int r, int q) { sums[0][q] = sums[0][q] + g.values[r][q]; });
    }

    template <int HELD>
    DEVICE void add(const Results<HELD, QUADS>& g, const Matrix& narrow) {
        if (narrow.columns == 0) return;
        float4 x[HELD];
        unrolled<HELD, 1>([&](int r, int) {
            if (g.is_whole || g.rows[r] < g.row_end) x[r] = load_quad(narrow.at(g.rows[r], 0));
        });
        g.for_each([&](int r, int q) {
            unrolled<ROWS, 1>([&](int i, int) {
                if (i < narrow.columns) add_product(sums[i][q], element(x[r], i), g.values[r][q]);
            });
        });
    }

    // Sums over the block, into the first rows of a matrix that is packed like a weight.
    DEVICE void threadblock_write(float* to, float* scratch, int rows, int columns) const {
        unrolled<ROWS, QUADS>([&](int i, int q) {
            if (i >= rows) return;
            const float4 total = slices.threadblock_sum(sums[i][q], scratch);
            const int column = 4 * (slices.part + q * slices.width);
            if (slices.slice == 0 && column < columns) {
                store_quad(to + 4 * i * divide_up(columns, 4) + column, total);
            }
        });
    }
};

// For the results of a product that is one Tile wide.
template <class Tile, int ROWS = 1>
DEVICE ColumnSums<Tile::QUADS, ROWS> column_sums(Threads threads) {
    return {{threads.index / WARP * WARP + Tile::place_in_warp(), threads.count},
            Tile::LANES_ACROSS};
}
