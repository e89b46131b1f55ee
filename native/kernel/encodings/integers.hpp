// What the encodings of int8 weights share: each row of factors is scaled to fill an integer type, and rounded.

#pragma once

#include "kernel/encodings/avx2_parts.hpp"
#include "kernel/encodings/rounding.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// Combines all lanes.
template <typename Combine>
inline uint32_t fold(Bits lanes, const Combine& combine) {
    using Eight = VectorOf<uint32_t, 8>;
    using Four = VectorOf<uint32_t, 4>;
    const auto eight = __m256i(kLanes == 8 ? Eight(avx2_part(lanes, 0))
                                           : combine(Eight(avx2_part(lanes, 0)), Eight(avx2_part(lanes, 8))));
    const Four four = combine(Four(_mm256_castsi256_si128(eight)), Four(_mm256_extracti128_si256(eight, 1)));
    const Four two = combine(four, Four{four[2], four[3], four[0], four[1]});
    return combine(two, Four{two[1], two[0], two[3], two[2]})[0];
}

// Weights are stored with `Offset` added.
template <typename FactorType, typename WeightType, uint32_t Offset>
struct Integers : Defaults {
    static constexpr Format kFormat = Format::kInt8;
    static constexpr size_t kGroup = sizeof(float) / sizeof(FactorType);
    using Weight = WeightType;
    using Factor = FactorType;
    using Sum = Wholes;

    static bool hold(float value, Weight& weight) {
        const int whole = value >= -128 && value <= 127 ? int(value) : 0;
        weight = whole + int(Offset);
        return whole == value;
    }

    static RowScale round(const float* row, const float* scales, size_t depth, Factor* factors) {
        return round_part<false>(row, scales, depth, factors);
    }

    // What `round` leaves out.
    static RowScale round_remainder(const float* row, const float* scales, size_t depth, Factor* factors) {
        return round_part<true>(row, scales, depth, factors);
    }

private:
    template <bool Remainder>
    static RowScale round_part(const float* row, const float* scales, size_t depth, Factor* factors) {
        constexpr float kMost = (1 << (8 * sizeof(Factor) - 1)) - 1, kFiner = Remainder ? 2 * kMost : 1;
        constexpr float kLeastRange = 1e-30f;  // so that the scale and its inverse are normal numbers
        constexpr float kRounder = 0x1.8p23f;  // a sum with this has the nearest integer in its lowest bits
        // The largest of a row of trained weights is about 4 times their root mean square. Factors that are no more
        // uneven lose no more in 8 bits.
        constexpr float kLeastMeanSquare = kMost / 4 * kMost / 4;
        const auto scaled = [=](size_t k) {
            return load_first(row + k, depth - k) * load_first(scales + k, depth - k);
        };
        const auto larger = [](auto a, auto b) { return a > b ? a : b; };
        const auto plus = [](auto a, auto b) { return a + b; };

        Bits sizes = Bits(splat(kLeastRange));  // as bits, where NaN is the largest
        for (size_t k = 0; k < depth; k += kLanes) {
            sizes = larger(sizes, Bits(scaled(k)) & 0x7fffffff);
        }
        const uint32_t largest = fold(sizes, larger);
        const float range = load_as<float>(&largest), inverse = kMost / range;
        Bits total{}, squares{};
        for (size_t k = 0; k < depth; k += kLanes) {
            const Vector x = scaled(k), nearest = fused(x, splat(inverse), splat(kRounder));
            const Vector part = Remainder ? fused(x, splat(inverse), kRounder - nearest) * kFiner + kRounder : nearest;
            const Bits whole = Bits(part) - Bits(splat(kRounder));
            store_as(factors + k, lowest_bits(whole));
            total += whole, squares += whole * whole;
        }
        if (!__builtin_isfinite(range)) {  // no integers stand for a row with an infinity either
            return {0, __builtin_nanf(""), false};
        }
        const bool is_coarse =
            sizeof(Factor) == 1 && range > kLeastRange && fold(squares, plus) < depth * kLeastMeanSquare;
        return {int32_t(-Offset * fold(total, plus)), range * (1 / kMost / kFiner), is_coarse};
    }

    static auto lowest_bits(Bits whole) {
#if defined(__AVX512F__)
        return __builtin_convertvector(whole, VectorOf<Factor>);
#else
        return __builtin_convertvector(__builtin_convertvector(whole, VectorOf<int16_t>), VectorOf<Factor>);
#endif
    }
};

}  // namespace
}  // namespace ov_gru::kernel
