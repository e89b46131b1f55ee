// Vectors of OV_GRU_LANES floats, and the activations on them. Each activation passes NaN on.

#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

constexpr size_t kLanes = OV_GRU_LANES;

template <typename Element, size_t Count = kLanes>
using VectorOf __attribute__((vector_size(Count * sizeof(Element)))) = Element;

using Vector = VectorOf<float>;
using Bits = VectorOf<uint32_t>;
using Wholes = VectorOf<int32_t>;

template <typename Value>
inline Value load_as(const void* from) {
    Value value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

template <typename Value>
inline void store_as(void* to, Value value) {
    __builtin_memcpy(to, &value, sizeof value);
}

inline Vector splat(float value) {
    return value - Vector{};
}

inline Vector load(const float* from) {
    return load_as<Vector>(from);
}

// As floats, so that the compiler need not read sizes and pointers again after it.
inline void store(float* to, Vector value) {
    using Unaligned __attribute__((aligned(alignof(float)))) = Vector;
    *reinterpret_cast<Unaligned*>(to) = value;
}

// a·b + c, rounded once where the processor can. The compiler would fuse in one instance of a loop and not in another,
// and which one runs depends on the number of threads.
template <typename Floats>
inline Floats fused(Floats a, Floats b, Floats c) {
#if defined(__FMA__)
    if constexpr (sizeof(Floats) == sizeof(__m256)) {
        return _mm256_fmadd_ps(a, b, c);
    } else {
#if defined(__AVX512F__)
        return _mm512_fmadd_ps(a, b, c);
#else  // an emulated build
        for (size_t lane = 0; lane < kLanes; ++lane) {
            c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
        }
        return c;
#endif
    }
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

// Zeros from lane `count` on.
inline Vector load_first(const float* from, size_t count) {
    if (count >= kLanes) {
        return load(from);
    }
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__) && OV_GRU_LANES == 8
    return _mm256_maskload_ps(from, __m256i(Bits{0, 1, 2, 3, 4, 5, 6, 7} < uint32_t(count)));
#else
    Vector value{};
    __builtin_memcpy(&value, from, count * sizeof(float));
    return value;
#endif
}

// Only the first `count` lanes.
inline void store_first(float* to, Vector value, size_t count) {
    if (count >= kLanes) {
        return store(to, value);
    }
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
#else  // AVX2's masked store is slow on AMD's processors
    const auto* bytes = reinterpret_cast<const char*>(&value);
#pragma GCC unroll 4
    for (size_t part = kLanes / 2; part > 0; part /= 2) {
        if (count & part) {
            __builtin_memcpy(to, bytes, part * sizeof(float));
            to += part, bytes += part * sizeof(float);
        }
    }
#endif
}

// GCC drops calls to a function that only prefetches, so each such function is forced inline.
template <bool ForWriting = false>
[[gnu::always_inline]] inline void prefetch(const float* values, size_t count) {
    for (size_t at = 0; at < count; at += kCacheLine) {
        __builtin_prefetch(values + at, ForWriting);
    }
}

// The size of the next tile. The last two are even, as a small one has too few sums to hide a multiply-add's latency.
inline size_t next_tile(size_t left, size_t largest) {
    return left >= 2 * largest ? largest : left > largest ? (left + 1) / 2 : left;
}

// Against a number that it knows, GCC would compare and blend, where one instruction does.
inline Vector hidden(Vector x) {
#if defined(__AVX512F__) || (defined(__x86_64__) && OV_GRU_LANES < 16)
    asm("" : "+x"(x));
#endif
    return x;
}

inline Vector at_least(Vector x, float number) {
    const Vector bound = hidden(splat(number));
    return bound > x ? bound : x;
}

inline Vector at_most(Vector x, float number) {
    const Vector bound = hidden(splat(number));
    return bound < x ? bound : x;
}

inline Vector magnitude(Vector x) {
    return Vector(Bits(x) & 0x7fffffff);
}

// exp(scale·x) = power · (even + odd) / (even - odd). With scale·x = n·ln 2 + r, the power is 2ⁿ, and the quotient is
// Padé's of degree 3 for exp(r). A sigmoid and a tanh divide anyway, and a step waits for the longest chain here.
struct Exponential {
    Vector power, even;
    Vector reduced, slope;  // their product is odd

    Vector above() const { return fused(reduced, slope, even); }
    Vector below() const { return fused(-reduced, slope, even); }
    // (exp(scale·x) - 1) · below, which loses nothing near x = 0.
    Vector excess() const { return fused(power - 1.0f, above(), reduced * (slope + slope)); }
};

// Between the bounds n must stay from -127, which gives a power of 0, to 128, which gives infinity.
template <int Scale>
inline Exponential exponential(Vector x, float lowest, float highest) {
    constexpr float kLog2E = 1.44269504f, kLn2 = 0.693147181f;
    constexpr float kRounder = 0x1.8p23f + 127;  // a sum with this has n's biased exponent in its lowest bits

    x = at_most(at_least(x, lowest), highest);
    const Vector rounded = fused(x, splat(Scale * kLog2E), splat(kRounder));
    const Vector reduced = fused(rounded - kRounder, splat(-kLn2 / Scale), x);  // r / scale
    const Vector square = reduced * reduced;
    return {Vector(Bits(rounded) << 23), fused(square, splat(Scale * Scale / 10.0f), splat(1)), reduced,
            fused(square, splat(Scale * Scale * Scale / 120.0f), splat(Scale / 2.0f))};
}

inline Vector sigmoid(Vector x) {
    const Exponential e = exponential<-1>(x, -88.5f, 80);
    return e.below() / fused(e.power, e.above(), e.below());
}

inline Vector tanh(Vector x) {
    const Exponential e = exponential<2>(x, -40, 40);
    return e.excess() / fused(e.power, e.above(), e.below());
}

inline Vector elu(Vector x, float above, float below) {
    const Exponential e = exponential<1>(x, -80, 80);
    return x > 0 ? above * x : below * (e.excess() / e.below());
}

// Calls `loop` with the activation's function, which keeps the choice out of the loop.
template <typename Loop>
inline void with_function(Activation activation, const Loop& loop) {
    switch (activation) {
        case Activation::kSigmoid:
            return loop([](Vector x) { return sigmoid(x); });
        case Activation::kTanh:
            return loop([](Vector x) { return tanh(x); });
        case Activation::kRelu:
            return loop([](Vector x) { return at_least(x, 0); });
        case Activation::kHardSigmoid:
            return loop([](Vector x) { return at_most(at_least(fused(splat(0.2f), x, splat(0.5f)), 0), 1); });
        case Activation::kLinear:
            return loop([](Vector x) { return x; });
        case Activation::kSoftsign:
            return loop([](Vector x) { return x / (1.0f + magnitude(x)); });
        case Activation::kElu:
            return loop([](Vector x) { return elu(x, 1, 1); });
        case Activation::kSelu:
            return loop([](Vector x) { return elu(x, 1.05070099f, 1.75809934f); });
    }
}

}  // namespace
}  // namespace ov_gru::kernel
