// output = epilogue(source), for every source but a product.
//
// A source is a function from (sample, row, column) to a quad. A thread takes one quad of columns,
// in ROWS rows of SAMPLES samples, so that many of its loads are in flight together. Its neighbours
// take the rest of those rows, so accesses are coalesced in global memory and spread over the banks
// in shared memory.
#pragma once

#include "core/output.cuh"

// A source that can share work between samples overloads this.
template <class Source, int ROWS, int SAMPLES>
DEVICE void read(const Source& source, int sample, const int (&rows)[ROWS], int column,
                 float4 (&values)[ROWS][SAMPLES]) {
    unrolled<ROWS, SAMPLES>(
        [&](int r, int s) { values[r][s] = source(sample + s, rows[r], column); });
}

// ROWS must divide the output's rows, and SAMPLES the samples.
template <int ROWS, int SAMPLES, class Source, class Epilogue = NoEpilogue>
DEVICE void map(Threads threads, int samples, const Source& source, const Output& output,
                Epilogue epilogue = {}) {
    const Matrix& matrix = output.matrix;
    const int quads = matrix.quads(), spacing = matrix.rows / ROWS;
    threads.for_each(samples / SAMPLES * spacing * quads, [&](unsigned item) {
        const int column = 4 * (item % quads), sample = item / quads / spacing * SAMPLES;
        int rows[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) rows[r] = item / quads % spacing + r * spacing;

        float4 values[ROWS][SAMPLES], stacked[ROWS * SAMPLES][1];
        read(source, sample, rows, column, values);
        Results<ROWS * SAMPLES, 1> results = {stacked, {}, {column}};
        unrolled<ROWS, SAMPLES>([&](int r, int s) {
            stacked[r * SAMPLES + s][0] = values[r][s];
            results.rows[r * SAMPLES + s] = (sample + s) * matrix.rows + rows[r];
        });
        output.write(results);
        epilogue(results);
    });
}

template <class Source>
struct REPR_C MapKernel {
    Source source;
    Output output;
    int samples;

    DEVICE void run() const { map<1, 1>(grid_threads(), samples, source, output); }
};
