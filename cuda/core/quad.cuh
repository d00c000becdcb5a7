// A quad is four neighbouring channels: 16 bytes, and the unit of nearly every access.
#pragma once

#include "core/intrinsics.cuh"

DEVICE float4 load_quad(const float* address) {
    return load(reinterpret_cast<const float4*>(address));
}

DEVICE void store_quad(float* address, float4 value) {
    store(reinterpret_cast<float4*>(address), value);
}

// `index` must be known at compile time, or the quad leaves its registers.
DEVICE float& element(float4& quad, int index) {
    return index == 0 ? quad.x : index == 1 ? quad.y : index == 2 ? quad.z : quad.w;
}

// The quad of value(0) to value(3).
template <class Function>
DEVICE float4 make_quad(Function value) {
    return {value(0), value(1), value(2), value(3)};
}

DEVICE float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

DEVICE float4 operator*(float a, float4 b) { return {a * b.x, a * b.y, a * b.z, a * b.w}; }

DEVICE float4 relu(float4 quad) { return {relu(quad.x), relu(quad.y), relu(quad.z), relu(quad.w)}; }

// A ReLU's mask: bit i says whether value i is positive.
DEVICE unsigned positive_bits(float4 quad) {
    return (quad.x > 0) | (quad.y > 0) << 1 | (quad.z > 0) << 2 | (quad.w > 0) << 3;
}

DEVICE float4 masked(float4 quad, unsigned bits) {
    return make_quad([&](int i) { return bits >> i & 1 ? element(quad, i) : 0; });
}

DEVICE void add_product(float& sum, float a, float b) { sum = fmaf(a, b, sum); }

DEVICE void add_product(float4& sum, float a, float4 b) {
    sum = {fmaf(a, b.x, sum.x), fmaf(a, b.y, sum.y), fmaf(a, b.z, sum.z), fmaf(a, b.w, sum.w)};
}
