// Weights that are exactly bf16 values, widened to f32.

#include "kernel/encodings/avx2_parts.hpp"
#include "kernel/encodings/widening.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

struct Bf16 : Defaults {
    using Weight = uint16_t;

    static bool hold(float value, Weight& weight) {
        weight = load_as<uint32_t>(&value) >> 16;
        return uint32_t(weight) << 16 == load_as<uint32_t>(&value);
    }

    static Vector fetch(const Weight* weights) {
#if defined(__AVX512F__)
        const Bits low = Bits(_mm512_maskz_cvtepu16_epi32(-1, load_as<__m256i>(weights)));
#else
        const Bits low =
            from_avx2<Bits>([=](size_t lane) { return _mm256_cvtepu16_epi32(load_as<__m128i>(weights + lane)); });
#endif
        return Vector(low << 16);
    }
};

}  // namespace

extern const Encoding bf16 = encoding_of<Bf16>(multiply_widening<Bf16>);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
