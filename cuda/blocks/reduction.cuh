// Min, mean, sum and max, within a thread and across a block, always in the same order.
#pragma once

#include "core/function.cuh"

enum class REPR_C Reduction { Min, Mean, Sum, Max };

template <class T>
struct Accumulator {
    Reduction reduction;
    T value;

    DEVICE explicit Accumulator(Reduction reduction) : reduction(reduction), value(0) {
        if (reduction == Reduction::Min) value = T(infinity());
        if (reduction == Reduction::Max) value = -T(infinity());
    }

    DEVICE void add(T other) {
        const Function function = reduction == Reduction::Min   ? Function::Min
                                  : reduction == Reduction::Max ? Function::Max
                                                                : Function::Add;
        value = apply(function, value, other);
    }

    // The result over `count` values. No values give zero.
    DEVICE T result(int count) const {
        return count == 0 ? 0 : reduction == Reduction::Mean ? value / count : value;
    }

    // Joins the threads whose indices agree modulo `lanes`. The first `lanes` get the results.
    DEVICE void threadblock_join(int lanes) {
        T* values = reinterpret_cast<T*>(shared_memory());
        const int thread = threadIdx.x;
        for (int half = blockDim.x / 2; half >= lanes; half /= 2) {
            // Each round has its own part of the memory, so one barrier serves.
            if (thread >= half && thread < 2 * half) store(values + thread, value);
            __syncthreads();
            if (thread < half) add(load(values + thread + half));
        }
        __syncthreads();
    }

    // The same, but every thread gets its result.
    DEVICE void threadblock_share(int lanes) {
        T* values = reinterpret_cast<T*>(shared_memory());
        threadblock_join(lanes);
        if (int(threadIdx.x) < lanes) store(values + threadIdx.x, value);
        __syncthreads();
        value = load(values + threadIdx.x % lanes);
        __syncthreads();
    }
};
