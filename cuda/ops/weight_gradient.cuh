// The gradient of a product's weights, for operands in shared memory:
//
//     dW[tap] = Σ input[neighbour(row, tap)]ᵀ · gradient[row]
//
// The taps' matrices are stacked and cut into Tiles, one for each team: a thread, or for the tensor
// cores a warp. Further slices of teams share the rows. The sums stay in registers over any number
// of calls to `add`.
#pragma once

#include "core/slices.cuh"
#include "core/window.cuh"

template <class Tile>
struct WeightGradient {
    int inputs, outputs;
    Window window;
    int input_quads, output_quads;  // of one tap
    int teams_down, teams_across;
    Slices slices;
    Tile tile;

    // Each call to `add` will take runs of `rows` rows.
    DEVICE WeightGradient(Threads threads, int rows, int inputs, int outputs, Window window,
                          int round = 0)
        : inputs(inputs),
          outputs(outputs),
          window(window),
          input_quads(divide_up(inputs, 4)),
          output_quads(divide_up(outputs, 4)),
          teams_down(divide_up(window.taps() * input_quads, Tile::HEIGHT)),
          teams_across(divide_up(output_quads, Tile::WIDTH)),
          slices({threads.index / WARP * WARP + Tile::place_in_warp(teams_across), threads.count},
                 teams_down * teams_across * Tile::TEAM, divide_up(rows, Tile::DEPTH), round) {}

    DEVICE int team_down() const { return slices.part / Tile::TEAM / teams_across; }
    DEVICE int team_across() const { return slices.part / Tile::TEAM % teams_across; }

    // Counts through all taps.
    DEVICE int input_quad(int q) const { return Tile::input_quad(team_down(), teams_down, q); }

    // Takes RUNS runs of `rows` rows, side by side. With a window, a run is whole samples, and the
    // runs share the work of finding each neighbour.
    template <int RUNS = 1>
    DEVICE void add(int rows, const Matrix& input, const Matrix& gradient) {
        if (!slices.is_active()) return;
        Shift shifts[Tile::INPUT_QUADS];
        int x_columns[Tile::INPUT_QUADS], g_columns[Tile::LOADED_QUADS];
#pragma unroll
        for (int q = 0; q < Tile::INPUT_QUADS; ++q) {
            const int quad = clamped(input_quad(q), window.taps() * input_quads, Tile::HEIGHT);
            shifts[q] = window.shift(quad / input_quads, false);
            x_columns[q] = 4 * (quad % input_quads);
        }
#pragma unroll
        for (int q = 0; q < Tile::LOADED_QUADS; ++q) {
            const int quad = Tile::loaded_quad(team_across(), teams_across, q);
            g_columns[q] = 4 * clamped(quad, output_quads, Tile::WIDTH);
        }

        const auto add_rows = [&](int first, int run) {
            float4 x[Tile::LOADED_ROWS][Tile::INPUT_QUADS] = {};
            float4 g[Tile::LOADED_ROWS][Tile::LOADED_QUADS] = {};
            unrolled<Tile::LOADED_ROWS, Tile::INPUT_QUADS>([&](int r, int q) {
                const int row = first + Tile::loaded_row(r);
                if (!within(row, rows, Tile::DEPTH)) return;
                x[r][q] = load_quad(input.at(run * rows + shifts[q](row), x_columns[q]));
            });
            unrolled<Tile::LOADED_ROWS, Tile::LOADED_QUADS>([&](int r, int q) {
                const int row = first + Tile::loaded_row(r);
                if (!within(row, rows, Tile::DEPTH)) return;
                g[r][q] = load_quad(gradient.at(run * rows + row, g_columns[q]));
            });
            tile.add(x, g, inputs);
        };
        const auto add_runs = [&](int first) {
#pragma unroll
            for (int run = 0; run < RUNS; ++run) add_rows(first, run);
        };
        const int step = slices.count * Tile::DEPTH, own = slices.slice * Tile::DEPTH;
#pragma unroll((Tile::UNROLL + RUNS - 1) / RUNS)
        for (int i = 0; i < rows / step; ++i) add_runs(i * step + own);
        if (own < rows % step) add_runs(rows / step * step + own);
    }

    // Calls visit(sum, is_kept, offset) for each quad of the tile. In slice 0, those are kept that
    // lie in the first `kept_inputs` × `kept_outputs` of a tap, laid out in rows of `stride`.
    template <class Visit>
    DEVICE void for_each_sum(int kept_inputs, int kept_outputs, int stride, Visit visit) {
#pragma unroll
        for (int i = 0; i < 4 * Tile::INPUT_QUADS; ++i) {
            if (i % 4 >= inputs) continue;
            const int quad = input_quad(i / 4), tap = quad / input_quads;
            const int input = 4 * (quad % input_quads) + i % 4;
#pragma unroll
            for (int q = 0; q < Tile::QUADS; ++q) {
                const int output = 4 * Tile::owned_quad(team_across(), teams_across, q);
                const bool is_kept = slices.slice == 0 && tap < window.taps() &&
                                     input < kept_inputs && output < kept_outputs;
                visit(tile.sums[i][q], is_kept, (tap * inputs + input) * stride + output);
            }
        }
    }

    // Goes on from what `threadblock_write` left.
    DEVICE void resume(const float* partial) {
        for_each_sum(inputs, outputs, 4 * output_quads, [&](float4& sum, bool is_kept, int offset) {
            if (is_kept) sum = load_quad(partial + offset);
        });
    }

    // Sums the slices, and writes a corner of the result into a larger matrix.
    DEVICE void threadblock_write(float* partial, float* scratch, int kept_inputs, int kept_outputs,
                                  int stride) {
        for_each_sum(kept_inputs, kept_outputs, stride, [&](float4 sum, bool is_kept, int offset) {
            sum = slices.threadblock_sum(sum, scratch);
            if (is_kept) store_quad(partial + offset, sum);
        });
    }

    DEVICE void threadblock_write(float* partial, float* scratch) {
        threadblock_write(partial, scratch, inputs, outputs, 4 * output_quads);
    }
};
