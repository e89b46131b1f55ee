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

#if OV_GRU_LANES == 16

// For a single row on Zen 4, which widens two halves of a vector in the time that it takes over half a whole one.
struct F16ByHalves : F16 {
    static constexpr size_t kTileRows = 1, kAwaitedWidth = 6;

    struct Sum {
        VectorOf<float, 8> low, high;

        Sum operator+(Sum other) const { return {low + other.low, high + other.high}; }
    };

    static Sum fetch(const Weight* weights) {
        return {_mm256_cvtph_ps(load_as<__m128i>(weights)), _mm256_cvtph_ps(load_as<__m128i>(weights + 8))};
    }

    static Sum add(Sum sum, Sum weights, const float* factor) {
        return {sum.low + *factor * weights.low, sum.high + *factor * weights.high};
    }
};

void multiply_by_halves(const Product& product) {
    product.row_count == 1 ? multiply_tiles<F16ByHalves>({product}) : multiply_widening<F16>(product);
}

#endif

}  // namespace

extern const Encoding f16 = encoding_of<F16>(multiply_widening<F16>);
#if OV_GRU_LANES == 16
extern const Encoding f16_by_halves = encoding_of<F16>(multiply_by_halves);
#endif

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
