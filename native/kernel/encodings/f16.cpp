// Weights that are exactly f16 values, widened to f32 as they are read. Sums have the same bits as with f32 weights.

#include "kernel/encodings/avx2_parts.hpp"
#include "kernel/encodings/tiles.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {

extern const Encoding f32;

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

// On some processors widening takes the turn of a multiply-add. So of several tiles only the first widens, and leaves
// the weights in a panel for the others.
template <typename ForFewRows>
void multiply_widening(const Product& whole) {
    constexpr size_t kPanelDepth = 256, kPanelStride = (1 + kPanelDepth) * kLanes, kWidth = widest_tile(F16::kTileRows);

    if (whole.row_count < F16::kTileRows * 3 / 2) {
        return multiply_tiles<ForFewRows>({whole});
    }
    alignas(Vector) float panel[kWidth * kPanelStride];
    for_each_depth_block(whole, kPanelDepth, [&](const Product& product) {
        Product rest = product;
        rest.rows += F16::kTileRows, rest.row_count -= F16::kTileRows;
        rest.columns = {panel, kPanelStride, nullptr, f32.multiply};
        rest.depth_before = 0;
        for_each_column_tile(product, kWidth, [&](Range columns) {
            multiply_any_tile<F16, 1, true, F16::kTileRows>({product, nullptr, {panel, kPanelStride}},
                                                            {0, F16::kTileRows}, columns);
            rest.column_count = columns.end - columns.begin;
            for (size_t column = 0; column < rest.column_count; ++column) {
                const float* biases = product.columns.data + (columns.begin + column) * product.columns.stride;
                store(panel + column * kPanelStride, load(biases));
            }
            rest.sums = product.sums + F16::kTileRows * product.sums_stride + columns.begin * kLanes;
            rest.columns.multiply(rest);
        });
    });
}

#if OV_GRU_LANES == 16

// For few rows on Zen 4, which widens the two halves of a vector in half the time that it takes for the whole.
struct F16ByHalves : F16 {
    static constexpr size_t kTileRows = 4, kAwaitedWidth = 6;

    struct Sum {
        VectorOf<float, 8> low, high;

        Sum operator+(Sum other) const { return {low + other.low, high + other.high}; }
    };

    static Sum fetch(const Weight* weights) {
        return {_mm256_cvtph_ps(load_as<__m128i>(weights)), _mm256_cvtph_ps(load_as<__m128i>(weights + 8))};
    }

    static Sum add(Sum sum, Sum weights, const float* factor) {
        const auto own = *factor - VectorOf<float, 8>{};
        return {fused(own, weights.low, sum.low), fused(own, weights.high, sum.high)};
    }
};

#endif

}  // namespace

extern const Encoding f16 = encoding_of<F16>(multiply_widening<F16>);
#if OV_GRU_LANES == 16
extern const Encoding f16_by_halves = encoding_of<F16>(multiply_widening<F16ByHalves>);
#else  // AMD's processors widen vectors of eight beside their multiply-adds
extern const Encoding f16_in_each_tile = encoding_of<F16>([](const Product& whole) { multiply_tiles<F16>({whole}); });
#endif

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
