// Dropout, as a source for `map` that is written back in place.
//
// A value is kept when a hash of its place reaches a threshold, so the backward pass needs no
// stored mask. The hash is that of plan/src/dropout.rs, and every device drops the same values.
#pragma once

#include "core/batch.cuh"

// MurmurHash3's finaliser.
DEVICE unsigned mix(unsigned bits) {
    bits = (bits ^ (bits >> 16)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
    return bits ^ (bits >> 16);
}

struct REPR_C Dropout {
    Batch batch;
    Matrix input;
    unsigned stream, threshold;
    float scale;

    DEVICE float4 operator()(int sample, int row, int column) const {
        float4 value = load_quad(input.at(sample, row, column));
        if (!batch.has_dropout) return value;
        const unsigned key =
            batch.steps ? load_constant(&batch.steps[batch.step()].dropout_key) : batch.dropout_key;
        const unsigned position = batch.dropout_offset + batch.first + sample;
        const unsigned row_key = mix(mix(mix(mix(key) + stream) + position) + row);
        return make_quad([&](int i) {
            return element(value, i) * (mix(row_key + column + i) >= threshold ? scale : 0);
        });
    }
};
