// The draws of monte_carlo/src/random.rs. Each follows from a seed and its number, so any thread
// can make any of them.
#pragma once

#include "replicas/tables.cuh"

// Output number `index` of SplitMix64.
DEVICE Bits derived_seed(Bits seed, Bits index) {
    Bits bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

// A number below `count`, from uniform bits.
DEVICE unsigned below(unsigned count, unsigned bits) { return Bits(bits) * count >> 32; }

// −ln u for a uniform u = 2ᵉ m, by the CPU's series: ln m = 2 artanh z, z = (m − 1) / (m + 1).
DEVICE float exponential_variate(unsigned chance) {
    constexpr unsigned FRAC_1_SQRT_2 = 0x3f3504f3;
    const unsigned bits = __float_as_uint(float(int(chance >> 1)) + 0.5f) - FRAC_1_SQRT_2;
    const float mantissa = __uint_as_float((bits & 0x7fffff) + FRAC_1_SQRT_2);
    const float z = (mantissa - 1) / (mantissa + 1);
    const float series = 2 + z * z * (2.0f / 3 + z * z * (2.0f / 5 + z * z * (2.0f / 7)));
    return -(float((int(bits) >> 23) - 31) * 0.69314718f + z * series);
}

struct Draw {
    // Uniform bits that choose the move.
    unsigned first, second;
    // The move's cost must not pass this.
    float threshold;

    DEVICE Draw(Bits seed, Bits number) {
        const Bits bits = derived_seed(seed, 2 * number);
        first = bits >> 32, second = unsigned(bits);
        threshold = exponential_variate(unsigned(derived_seed(seed, 2 * number + 1)));
    }
};
