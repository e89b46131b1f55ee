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

template <size_t Lanes = kLanes>
inline __m256i avx2_part(VectorOf<uint32_t, Lanes> whole, size_t lane) {
    return load_as<__m256i>(reinterpret_cast<const char*>(&whole) + lane * sizeof(uint32_t));
}

}  // namespace
}  // namespace ov_gru::kernel
