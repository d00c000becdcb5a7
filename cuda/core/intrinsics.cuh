// All that the kernels ask of the hardware, beyond thread indices and barriers.
//
// The tests swap this one file for a host twin, which checks each access. So kernels reach memory
// through these functions alone.
#pragma once

#define DEVICE __device__ __forceinline__
// Marks a type that the host fills in. The build writes its twin in Rust; see codegen/build.
#define REPR_C

// The block's dynamic shared memory.
DEVICE float* shared_memory() {
    extern __shared__ float4 dynamic_shared_memory[];
    return reinterpret_cast<float*>(dynamic_shared_memory);
}

template <class T>
DEVICE T load(const T* address) {
    return *address;
}

// For global memory that does not change while the kernel runs.
template <class T>
DEVICE T load_constant(const T* address) {
    return __ldg(address);
}

// For global memory that is read once, and would push what is read often out of L1.
template <class T>
DEVICE T load_past_l1(const T* address) {
    return __ldcg(address);
}

// For shared memory that is cheaper to read again than to keep in registers.
DEVICE uint4 load_anew(const uint4* address) {
    uint4 value;
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : "r"(unsigned(__cvta_generic_to_shared(address)))
                 : "memory");
    return value;
}

template <class T>
DEVICE void store(T* address, T value) {
    *address = value;
}

// Always one instruction, where the compiler may split a plain store of a vector.
template <class T>
DEVICE void store_global(T* address, T value) {
    __stwb(address, value);
}

// Starts copying a quad from global to shared memory, past the registers. If it does not `exist`,
// nothing is read and zeros arrive.
DEVICE void copy_async(float* to, const float* from, bool exists) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(
                     unsigned(__cvta_generic_to_shared(to))),
                 "l"(__cvta_generic_to_global(from)), "r"(exists ? 16 : 0)
                 : "memory");
}

// Waits for this thread's copies. Other threads see them after the next barrier.
DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

DEVICE double infinity() { return __longlong_as_double(0x7ff0000000000000); }

// Starts moving a line of global memory into L2.
DEVICE void prefetch(const float* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// Unlike fmaxf, this keeps NaN, so that a diverged run shows in its loss.
DEVICE float relu(float value) {
    asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(value));
    return value;
}

// Two values in half precision, rounded to nearest. One past 65,504 becomes infinite.
DEVICE unsigned pack_halves(float low, float high) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE float2 unpack_halves(unsigned pair) {
    float2 values;
    asm("{.reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
    return values;
}

DEVICE unsigned relu_halves(unsigned pair) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0));
    return pair;
}

// All ones in each half that is positive, and zeros in any other.
DEVICE unsigned positive_halves(unsigned pair) {
    asm("set.gt.u32.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0));
    return pair;
}

// These two work on both signed 16-bit halves of a word. From sm_90 on, each is one instruction.
DEVICE unsigned add_shorts(unsigned a, unsigned b) { return __vadd2(a, b); }

DEVICE unsigned relu_shorts(unsigned pair) { return __vmaxs2(pair, 0); }

// The low bytes of a word's two halves, and then their high bytes.
DEVICE unsigned low_bytes_first(unsigned pair) { return __byte_perm(pair, 0, 0x3120); }

// Adds the dot product of two signed 16-bit halves with the unsigned bytes 0 and 1.
DEVICE unsigned dot_low_bytes(unsigned shorts, unsigned bytes, unsigned sum) {
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(shorts), "r"(bytes));
    return sum;
}

// The same with bytes 2 and 3.
DEVICE unsigned dot_high_bytes(unsigned shorts, unsigned bytes, unsigned sum) {
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(shorts), "r"(bytes));
    return sum;
}

// The value of the lane whose number differs from this one's in the bits of `mask`.
template <class T>
DEVICE T warp_shuffle_xor(T value, int mask) {
    return __shfl_xor_sync(~0u, value, mask);
}

// Bit i is lane i's vote.
DEVICE unsigned warp_ballot(bool vote) { return __ballot_sync(~0u, vote); }

// Transposes 8 × 8 halves, of which each lane holds row lane / 4 at columns 2 (lane % 4) and the
// next.
DEVICE unsigned warp_transpose(unsigned pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}

// C += A B on the tensor cores, for A of 16 × 8 and B of 8 × 8. With g = lane / 4 and t = lane % 4,
// a lane holds
//
//     a0 = A[g][t]   a1 = A[g + 8][t]   a2 = A[g][t + 4]   a3 = A[g + 8][t + 4]
//     b0 = B[t][g]   b1 = B[t + 4][g]
//     c0 = C[g][2t]  c1 = C[g][2t + 1]  c2 = C[g + 8][2t]  c3 = C[g + 8][2t + 1]
//
// The last 13 bits of each operand are ignored.
DEVICE void warp_mma_tf32(float& c0, float& c1, float& c2, float& c3, const unsigned (&a)[4],
                          const unsigned (&b)[2]) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// The same in half precision, for A of 16 × 16 and B of 16 × 8. Each operand is a pair, with the
// terms k = 2t and 2t + 1:
//
//     a0 = A[g][k]   a1 = A[g + 8][k]   a2 = A[g][k + 8]   a3 = A[g + 8][k + 8]
//     b0 = B[k][g]   b1 = B[k + 8][g]
DEVICE void warp_mma_float16(float& c0, float& c1, float& c2, float& c3, const unsigned (&a)[4],
                             const unsigned (&b)[2]) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
