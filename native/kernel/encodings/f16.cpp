// Weights that are exactly f16 values, widened to f32.

#include "kernel/encodings/avx2_parts.hpp"
#include "kernel/encodings/widening.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

struct F16 : Defaults {
    using Weight = uint16_t;

    static bool hold(float value, Weight& weight) {
        weight = _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT);
        const float held = _cvtsh_ss(weight);
        return load_as<uint32_t>(&held) == load_as<uint32_t>(&value);  // bits, as denormals may compare as zero
    }

    static Vector fetch(const Weight* weights) {
#if defined(__AVX512F__)
        return _mm512_maskz_cvtph_ps(-1, load_as<__m256i>(weights));
#else
        return from_avx2<Vector>([=](size_t lane) { return _mm256_cvtph_ps(load_as<__m128i>(weights + lane)); });
#endif
    }
};

}  // namespace

extern const Encoding f16 = encoding_of<F16>(multiply_widening<F16>);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
