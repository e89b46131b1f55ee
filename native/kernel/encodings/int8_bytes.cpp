// int8 weights times factors of 8 bits, four at a time.

#include "kernel/encodings/integers.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

// The instruction takes one operand without a sign.
struct Int8Bytes : Integers<int8_t, uint8_t, 128> {
    static constexpr bool kIsForUnboundedStates = false;

    static Bits fetch(const Weight* weights) { return load_as<Bits>(weights); }

    static Wholes add(Wholes sum, Bits weights, const float* factors) {
        const Bits four = splat_group(factors);
#if defined(__AVX512VNNI__)
        return Wholes(_mm512_dpbusd_epi32(__m512i(sum), __m512i(weights), __m512i(four)));
#elif defined(__AVXVNNI__)
        return Wholes(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(weights), __m256i(four)));
#else
        for (int above = 0; above < 32; above += 8) {
            sum += Wholes(weights << above >> 24) * (Wholes(four << above) >> 24);
        }
        return sum;
#endif
    }
};

// A few large factors leave the others too few bits. Such rows get a second product, with what the first left out.
void multiply(const Product& whole) {
    for_each_depth_block(whole, kDeepestBlock, [](const Product& product) {
        RowScale row_scales[kMaxRows];
        multiply_rounded<Int8Bytes>(product, row_scales);
        for (size_t first = 0, end = 0; first < product.row_count; first = ++end) {
            while (end < product.row_count && row_scales[end].is_coarse) {
                ++end;
            }
            if (end > first) {
                Product coarse = product;
                coarse.rows += first, coarse.row_count = end - first;
                coarse.sums += first * product.sums_stride, coarse.continues = true;
                multiply_rounded<Int8Bytes, Int8Bytes::round_remainder>(coarse, row_scales + first);
            }
        }
    });
}

}  // namespace

extern const Encoding int8_bytes = encoding_of<Int8Bytes>(multiply);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
