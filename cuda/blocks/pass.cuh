// What the generated kernels of a fixed block are made of. There is one for each pass.
//
// A thread takes one sample of a few vertices, with the edges that they receive, so an edge's value
// lives in a register from its update to its aggregation. Neighbouring threads take neighbouring
// samples: their loads are coalesced, and they share each edge's index. A block of threads takes
// one tile, which is a run of vertices in one graph, and writes one partial of each total.
//
// A hub, which is a vertex with many edges, has a tile of its own. All threads of a sample then
// visit it together, and share its edges.
#pragma once

#include "blocks/reduction.cuh"

struct REPR_C Tile {
    unsigned graph, first, end, is_hub;
};

// How the threads of a grid are spread over samples.
struct REPR_C Lanes {
    int samples;
    int lanes;  // the samples of a block of threads: a power of two

    DEVICE int groups() const { return (samples + lanes - 1) / lanes; }
    DEVICE int tile() const { return blockIdx.x / groups(); }
    DEVICE int sample() const { return blockIdx.x % groups() * lanes + threadIdx.x % lanes; }

    // Calls visit(row) for this thread's share of some rows.
    template <class Visit>
    DEVICE void for_each(int first, int end, Visit visit) const {
        if (sample() >= samples) return;
        for (int row = first + threadIdx.x / lanes; row < end; row += blockDim.x / lanes)
            visit(row);
    }
};

// One sample's view of an array `[row, sample]`, or of an array `[row]` that all samples share.
template <class T>
struct Slot {
    T* values;
    long long width;
    bool is_writer;

    DEVICE Slot(T* array, const Lanes& lanes, bool is_shared)
        : values(array + (is_shared ? 0 : min(lanes.sample(), lanes.samples - 1))),
          width(is_shared ? 1 : lanes.samples),
          is_writer(lanes.sample() < width) {}

    // No pass reads an array that it writes.
    DEVICE T at(int row) const { return load_constant(values + row * width); }

    DEVICE void set(int row, T value) const {
        if (is_writer) store(values + row * width, value);
    }

    // For a global, which all threads of a sample hold alike.
    DEVICE void set_once(const Lanes& lanes, int row, T value) const {
        if (int(threadIdx.x) < lanes.lanes) set(row, value);
    }
};

template <class T, bool HAS_HUBS>
struct REPR_C Pass {
    Lanes lanes;
    const Tile* tiles;
    const unsigned* offsets;
    const unsigned* senders;
    // Where each slot is now. Updates take effect by swaps in this table, so that every run
    // launches with the same arguments, and one CUDA graph replays it.
    T* const* slots;
    const unsigned* bindings;  // the slots that this pass uses
    T* partials;               // [tile, total, sample]

    DEVICE int graph() const { return load_constant(&tiles[lanes.tile()].graph); }

    DEVICE bool is_hub() const { return HAS_HUBS && load_constant(&tiles[lanes.tile()].is_hub); }

    // Whether this thread is the one that counts its vertex in a total.
    DEVICE bool owns_vertex() const { return !is_hub() || int(threadIdx.x) < lanes.lanes; }

    DEVICE Slot<T> slot(int binding, bool is_shared) const {
        return Slot<T>(load(slots + load_constant(bindings + binding)), lanes, is_shared);
    }

    template <class Visit>
    DEVICE void for_each_vertex(Visit visit) const {
        const Tile* tile = tiles + lanes.tile();
        if (is_hub()) return visit(load_constant(&tile->first));
        lanes.for_each(load_constant(&tile->first), load_constant(&tile->end), visit);
    }

    // Calls visit(edge, sender) for each edge that a vertex receives, and gives their number.
    template <class Visit>
    DEVICE int for_each_edge(int vertex, Visit visit) const {
        const int first = load_constant(offsets + vertex),
                  end = load_constant(offsets + vertex + 1);
        const auto visit_edge = [&](int edge) { visit(edge, int(load_constant(senders + edge))); };
        if (is_hub()) {
            lanes.for_each(first, end, visit_edge);
        } else {
#pragma unroll 4
            for (int edge = first; edge < end; ++edge) visit_edge(edge);
        }
        return end - first;
    }

    template <class Message>
    DEVICE T aggregate(Reduction reduction, int vertex, Message message) const {
        Accumulator<T> all(reduction);
        const auto add = [&](int edge, int sender) { all.add(message(edge, sender)); };
        const int edges = for_each_edge(vertex, add);
        if (is_hub()) all.threadblock_share(lanes.lanes);
        return all.result(edges);
    }

    DEVICE void threadblock_write(Accumulator<T> partial, int total, int totals) const {
        partial.threadblock_join(lanes.lanes);
        Slot<T>(partials, lanes, false)
            .set_once(lanes, lanes.tile() * totals + total, partial.value);
    }
};

// Joins the tiles' partials of one total. Here a block of threads takes a graph.
template <class T>
struct REPR_C TotalKernel {
    Lanes lanes;
    T* partials;
    const unsigned* first_tiles;  // by graph, then the number of tiles
    const unsigned* counts;       // by graph, the rows that the total is over
    T* const* slot;
    Reduction reduction;
    int total, totals;
    bool is_shared;

    DEVICE void run() const {
        const int graph = lanes.tile();
        const Slot<T> parts(partials, lanes, false);
        Accumulator<T> all(reduction);
        lanes.for_each(load_constant(first_tiles + graph), load_constant(first_tiles + graph + 1),
                       [&](int tile) { all.add(parts.at(tile * totals + total)); });
        all.threadblock_join(lanes.lanes);
        const T result = all.result(load_constant(counts + graph));
        Slot<T>(load(slot), lanes, is_shared).set_once(lanes, graph, result);
    }
};

// Puts a run's updates into effect.
struct REPR_C SwapKernel {
    void** slots;
    const unsigned* pairs;
    long long count;

    DEVICE void run() const {
        if (threadIdx.x != 0) return;
        for (int pair = 0; pair < count; ++pair) {
            void** a = slots + load_constant(pairs + 2 * pair);
            void** b = slots + load_constant(pairs + 2 * pair + 1);
            void* held = load(a);
            store(a, load(b));
            store(b, held);
        }
    }
};
