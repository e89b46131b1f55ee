// Lets the AVX2 form of an operation stand in for its AVX-512 form, in an emulated build.

#pragma once

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// A vector of what part(lane) gives for the eight lanes from there on.
template <typename Result, typename Part>
inline Result from_avx2(const Part& part) {
    if constexpr (kLanes == 8) {
        return Result(part(0));
    } else {
        const decltype(part(0)) halves[]{part(0), part(8)};
        return load_as<Result>(halves);
    }
}

// The eight lanes from `lane` on.
inline __m256i avx2_part(Bits whole, size_t lane) {
#if defined(__AVX512F__)
    return lane == 0 ? _mm512_maskz_extracti64x4_epi64(-1, __m512i(whole), 0)
                     : _mm512_maskz_extracti64x4_epi64(-1, __m512i(whole), 1);
#else
    return load_as<__m256i>(reinterpret_cast<const uint32_t*>(&whole) + lane);
#endif
}

}  // namespace
}  // namespace ov_gru::kernel
