// What the encodings of int8 weights share: each row of factors is scaled to fill an integer type, and rounded.

#pragma once

#include "kernel/encodings/rounding.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// Combines all lanes.
template <size_t Count = kLanes, typename Combine>
inline uint32_t fold(VectorOf<uint32_t, Count> lanes, const Combine& combine) {
    if constexpr (Count == 4) {
        return combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3]));
    } else {
        using Half = VectorOf<uint32_t, Count / 2>;
        const char* bytes = reinterpret_cast<const char*>(&lanes);
        return fold<Count / 2>(combine(load_as<Half>(bytes), load_as<Half>(bytes + sizeof(Half))), combine);
    }
}

// Weights are stored with `Offset` added.
template <typename FactorType, typename WeightType, uint32_t Offset>
struct Integers : Defaults {
    static constexpr Format kFormat = Format::kInt8;
    static constexpr size_t kGroup = sizeof(float) / sizeof(FactorType);
    using Weight = WeightType;
    using Factor = FactorType;
    using Sum = Bits;

    static bool hold(float value, Weight& weight) {
        const int whole = value >= -128 && value <= 127 ? int(value) : 0;
        weight = whole + int(Offset);
        return whole == value;
    }

    static RowScale round(const float* row, const float* scales, size_t depth, Factor* factors) {
        constexpr float kMost = (1 << (8 * sizeof(Factor) - 1)) - 1;
        constexpr float kLeastRange = 1e-30f;   // so that the scale and its inverse are normal numbers
        constexpr float kRounder = 0x1.8p23f;  // a sum with this has the nearest integer in its lowest bits
        const auto scaled = [=](size_t k) { return load_first(row + k, depth - k) * load_first(scales + k, depth - k); };
        const auto larger = [](auto a, auto b) { return a > b ? a : b; };

        Bits sizes = Bits(splat(kLeastRange));  // as bits, where NaN is the largest
        for (size_t k = 0; k < depth; k += kLanes) {
            sizes = larger(sizes, Bits(scaled(k)) & 0x7fffffff);
        }
        const uint32_t largest = fold(sizes, larger);
        const float range = load_as<float>(&largest), inverse = kMost / range;
        Bits total{};
        for (size_t k = 0; k < depth; k += kLanes) {
            const Bits whole = Bits(scaled(k) * inverse + kRounder) - Bits(splat(kRounder));
            store_as(factors + k, lowest_bits(whole));
            total += whole;
        }
        // No integers stand for a row with an infinity, so its sums are NaN.
        const float scale = __builtin_isfinite(range) ? range * (1 / kMost) : __builtin_nanf("");
        return {-Offset * fold(total, [](auto a, auto b) { return a + b; }), scale};
    }

private:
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
