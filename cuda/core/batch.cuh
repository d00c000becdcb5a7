// The samples that a launch works on.
//
// The order of samples and the settings of every step are on the device before a run starts, and
// so is the number of the current step. All full batches therefore launch with the same arguments,
// and one CUDA graph replays them. A lone pass has no order, no steps and, unless its loss is
// scaled, no cursor.
#pragma once

#include "core/matrix.cuh"

struct REPR_C Step {
    float rate, variance_correction, weight_decay;
    unsigned dropout_key;
};

// What the device itself carries from one step to the next.
struct REPR_C Progress {
    unsigned step;
    float loss_scale;      // see ops/loss_scale.cuh
    unsigned clean_steps;  // since the scale last changed
};

// Each half of a step reads its own copy of the progress and writes the other's, so no block can
// change what another block of its kernel has yet to read.
struct REPR_C Cursor {
    Progress gradient, update;
    unsigned overflow_end;  // one past the last step whose gradient overflowed
};

struct REPR_C Batch {
    const float* inputs;  // [sample, row, column], without padding, like targets and results
    const float* targets;
    const float* row_weights;  // null for ones
    float* results;            // the predictions or, in a backward pass, the inputs' gradient
    const unsigned* order;     // null to take the samples as they come
    const Step* steps;
    Cursor* cursor;
    int spacing;  // of batches in the order
    int size;
    int first;          // the position in the batch of the sample that ops call 0
    float loss_factor;  // on each sample's loss
    bool is_loss_scaled, has_dropout;
    unsigned dropout_key;     // where there are no steps
    unsigned dropout_offset;  // the samples of the caller's batch that came before this one

    DEVICE Batch from(int position) const {
        Batch rest = *this;
        rest.first = position;
        return rest;
    }

    // The last tile of a fused kernel may reach past the batch's end.
    DEVICE bool has(int sample) const { return first + sample < size; }

    DEVICE long long step() const { return cursor ? load_constant(&cursor->gradient.step) : 0; }

    // Where a sample lies in the data.
    DEVICE long long index(int sample) const {
        if (!order) return first + sample;
        const long long step = load_constant(&cursor->gradient.step);
        return load_constant(order + step * spacing + first + sample);
    }

    // Tells the optimizer which step this is. One thread of the grid calls it.
    DEVICE void hand_over() const {
        if (cursor) store(&cursor->update, load(&cursor->gradient));
    }
};
