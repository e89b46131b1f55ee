// int8 weights times factors of 8 bits, four at a time. One large factor would leave too few bits for the others, so
// this is for bounded states alone.

#include "kernel/encodings/integers.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

// The instruction takes one operand without a sign.
struct Int8Bytes : Integers<int8_t, uint8_t, 128> {
    static constexpr bool kNeedsBoundedFactors = true;

    static Bits fetch(const Weight* weights) { return load_as<Bits>(weights); }

    static Bits add(Bits sum, Bits weights, const float* factors) {
        const Bits four = splat_group(factors);
#if defined(__AVX512VNNI__)
        return Bits(_mm512_dpbusd_epi32(__m512i(sum), __m512i(weights), __m512i(four)));
#elif defined(__AVXVNNI__)
        return Bits(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(weights), __m256i(four)));
#else
        for (int above = 0; above < 32; above += 8) {
            sum += (weights << above >> 24) * Bits(VectorOf<int32_t>(four << above) >> 24);
        }
        return sum;
#endif
    }
};

}  // namespace

extern const Encoding int8_bytes = encoding_of<Int8Bytes>(multiply_rounding<Int8Bytes>);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
