// int8 weights times factors of 16 bits, two at a time. Their rounding is lost in that of the weights.

#include "kernel/encodings/avx2_parts.hpp"
#include "kernel/encodings/integers.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

struct Int8Words : Integers<int16_t, int8_t, 0> {
#if !defined(__AVX512F__) && !defined(__AVXVNNI__)
    static constexpr size_t kTileRows = 3;  // a product needs a register before it is added
#endif

    static Bits fetch(const Weight* weights) {
#if defined(__AVX512F__)
        return Bits(_mm512_cvtepi8_epi16(load_as<__m256i>(weights)));
#else
        return from_avx2<Bits>(
            [=](size_t lane) { return _mm256_cvtepi8_epi16(load_as<__m128i>(weights + kGroup * lane)); });
#endif
    }

    static Wholes add(Wholes sum, Bits weights, const float* factors) {
        const Bits pair = splat_group(factors);
#if defined(__AVX512VNNI__)
        return Wholes(_mm512_dpwssd_epi32(__m512i(sum), __m512i(weights), __m512i(pair)));
#elif defined(__AVXVNNI__)
        return Wholes(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(weights), __m256i(pair)));
#elif defined(__AVX512F__)
        return sum + Wholes(_mm512_madd_epi16(__m512i(weights), __m512i(pair)));
#else
        return sum + from_avx2<Wholes>([=](size_t lane) {
                   return _mm256_madd_epi16(avx2_part(weights, lane), avx2_part(pair, lane));
               });
#endif
    }
};

}  // namespace

extern const Encoding int8_words = encoding_of<Int8Words>(multiply_rounding<Int8Words>);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
