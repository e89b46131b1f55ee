// Functions on vectors, beyond the activations. Each passes NaN on.

#pragma once

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

constexpr float kInfinity = __builtin_inff();

template <typename Function, typename... Vectors>
inline Vector lane_by_lane(const Function& function, Vectors... x) {
    Vector result;
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kLanes; ++lane) {
        result[lane] = function(x[lane]...);
    }
    return result;
}

inline Vector larger(Vector a, Vector b) {
    return (b > a) | (b != b) ? b : a;
}

inline Vector smaller(Vector a, Vector b) {
    return (b < a) | (b != b) ? b : a;
}

inline Vector with_sign_of(Vector x, Vector size) {
    return Vector(Bits(size) | (Bits(x) & 0x80000000));
}

inline Vector sqrt(Vector x) {
    return lane_by_lane([](float own) { return __builtin_sqrtf(own); }, x);
}

// The square reaches infinity and zero, where `exponential` saturates.
inline Vector exp(Vector x) {
    const Exponential e = exponential<1>(0.5f * x, -80, 80);
    const Vector root = e.power * e.above() / e.below();
    return root * root;
}

// With x = 2ⁿ·m and s = (m - 1) / (m + 1), it is n·ln 2 + 2·artanh(s).
inline Vector log(Vector x) {
    constexpr int32_t kRootOfAHalf = 0x3f3504f3;

    const Wholes n = (Wholes(magnitude(x)) - kRootOfAHalf) >> 23;
    const Vector m = Vector(Bits(magnitude(x)) - (Bits(n) << 23)), s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
    const Vector series = s * (2.0f + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9)))));
    const Vector finite = __builtin_convertvector(n, Vector) * 0.693147181f + series;
    return x == kInfinity ? x : x > 0 ? finite : x == 0 ? splat(-kInfinity) : splat(__builtin_nanf(""));
}

inline Vector power(Vector x, Vector exponent) {
    return lane_by_lane([](float a, float b) { return __builtin_powf(a, b); }, x, exponent);
}

// The quotient makes up for what 1 + x has lost.
inline Vector softplus(Vector x) {
    const Vector small = exp(-magnitude(x)), sum = 1.0f + small;
    return at_least(x, 0) + (sum == 1.0f ? small : log(sum) * small / (sum - 1.0f));
}

// Its Taylor series near 0, and formula 7.1.26 of Abramowitz and Stegun elsewhere.
inline Vector erf(Vector x) {
    const Vector x2 = x * x, t = 1.0f / (1.0f + 0.3275911f * magnitude(x));
    const Vector near =
        x * (1.12837917f + x2 * (-0.376126389f + x2 * (0.112837917f + x2 * (-0.0268661706f + x2 * 0.00522397763f))));
    const Vector tail =
        t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
    return x2 < 0.16f ? near : with_sign_of(x, 1.0f - tail * exp(-x2));
}

// Halves go to the even number.
inline Vector round(Vector x) {
    constexpr float kWhole = 0x1p23f;  // and so is every larger float
    return magnitude(x) < kWhole ? with_sign_of(x, (magnitude(x) + kWhole) - kWhole) : x;
}

inline Vector floor(Vector x) {
    return round(x) > x ? round(x) - 1.0f : round(x);
}

// Combines what `part` gives for each index. It does so in pairs, so that a long sum stays accurate.
template <typename Value, typename Part, typename Combine>
Value fold_long(Range indices, Value neutral, const Part& part, const Combine& combine);

template <typename Value, typename Part, typename Combine>
inline Value fold(Range indices, Value neutral, const Part& part, const Combine& combine) {
    if (indices.end - indices.begin > 64) {
        return fold_long(indices, neutral, part, combine);
    }
    Value even = neutral, odd = neutral;
    size_t index = indices.begin;
    for (; index + 1 < indices.end; index += 2) {
        even = combine(even, part(index)), odd = combine(odd, part(index + 1));
    }
    return combine(index < indices.end ? combine(even, part(index)) : even, odd);
}

template <typename Value, typename Part, typename Combine>
[[gnu::noinline]] Value fold_long(Range indices, Value neutral, const Part& part, const Combine& combine) {
    const size_t middle = (indices.begin + indices.end) / 2;
    return combine(fold({indices.begin, middle}, neutral, part, combine),
                   fold({middle, indices.end}, neutral, part, combine));
}

inline Wholes lane_numbers() {
    Wholes lanes;
    for (size_t lane = 0; lane < kLanes; ++lane) {
        lanes[lane] = lane;
    }
    return lanes;
}

// The same across a row, into every lane. part(unit, count) gives the vector from that unit on.
template <typename Part, typename Combine>
inline Vector fold_row(size_t width, float neutral, const Part& part, const Combine& combine) {
    const Bits lanes = Bits(lane_numbers());
    Vector total =
        fold({0, width / kLanes}, splat(neutral), [&](size_t index) { return part(index * kLanes, kLanes); }, combine);
    if (const uint32_t rest = width % kLanes) {
        total = combine(total, lanes < rest ? part(width - rest, rest) : splat(neutral));
    }
#pragma GCC unroll 4
    for (uint32_t apart = kLanes / 2; apart > 0; apart /= 2) {
        total = combine(total, __builtin_shuffle(total, lanes ^ apart));
    }
    return total;
}

constexpr auto plus = [](Vector a, Vector b) { return a + b; };

}  // namespace
}  // namespace ov_gru::kernel
