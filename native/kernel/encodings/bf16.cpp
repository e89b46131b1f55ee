// bf16 weights times factors that are rounded to bf16, two at a time, into sums of f32.

#include "kernel/encodings/rounding.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

struct Bf16 : Defaults {
    static constexpr Format kFormat = Format::kBf16;
    static constexpr size_t kGroup = 2;
    using Weight = uint16_t;
    using Factor = uint16_t;

    // An infinite weight would turn the zeros that fill a group into NaN.
    static bool hold(float value, Weight& weight) {
        weight = load_as<uint32_t>(&value) >> 16;
        return uint32_t(weight) << 16 == load_as<uint32_t>(&value) && __builtin_isfinite(value);
    }

    static Bits fetch(const Weight* weights) { return load_as<Bits>(weights); }

    static Vector add(Vector sum, Bits weights, const float* factors) {
        const Bits pair = splat_group(factors);
#if defined(__AVX512BF16__)
        return _mm512_dpbf16_ps(sum, __m512bh(weights), __m512bh(pair));
#else
        return sum + Vector(weights & 0xffff0000) * Vector(pair & 0xffff0000) +
               Vector(weights << 16) * Vector(pair << 16);
#endif
    }

    static RowScale round(const float* row, const float*, size_t depth, Factor* factors) {
        for (size_t k = 0; k < depth; k += kLanes) {
            const Vector x = load_first(row + k, depth - k);
#if defined(__AVX512BF16__)
            store_as(factors + k, _mm512_cvtneps_pbh(x));
#else
            const Bits nearest_even = x == x ? Bits(x) + 0x7fff + (Bits(x) >> 16 & 1) : Bits(x) | 0x400000;
            store_as(factors + k, __builtin_convertvector(nearest_even >> 16, VectorOf<Factor>));
#endif
        }
        return {};
    }
};

}  // namespace

extern const Encoding bf16 = encoding_of<Bf16>(multiply_rounding<Bf16>);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
