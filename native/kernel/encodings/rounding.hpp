// Products whose factors are rounded, so that one instruction takes a group of them. The encoding also has
//
//     Factor                              the type that they are rounded to
//     round(row, scales, depth, factors)  which writes whole vectors, with zeros after the last factor

#pragma once

#include "kernel/encodings/tiles.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// So many products of 8 and 16 bits cannot overflow 32.
constexpr size_t kDeepestBlock = 512;

inline Bits splat_group(const float* factors) {
    return Bits{} + load_as<uint32_t>(factors);
}

// For one depth block. It leaves each row's scale in `row_scales`.
template <typename E, auto Round = E::round>
void multiply_rounded(const Product& product, RowScale* row_scales) {
    using Factor = typename E::Factor;
    static_assert(E::kGroup * sizeof(Factor) == sizeof(float));

    alignas(Vector) float rounded[kMaxRows][kDeepestBlock / E::kGroup + kCacheLine];
    const float* rows[kMaxRows];
    // A source may start within a group. Zeros stand in for its neighbours' factors.
    const size_t skipped = product.depth_before % E::kGroup;
    const float* scales = kHasScales<E> ? product.columns.factor_scales + product.depth_before : nullptr;
    for (size_t row = 0; row < product.row_count; ++row) {
        Factor* factors = reinterpret_cast<Factor*>(rounded[row]) + skipped;
        store_as(rounded[row], uint32_t{});
        store_as(factors + product.depth, uint32_t{});
        row_scales[row] = Round(product.rows[row], scales, product.depth, factors);
        rows[row] = rounded[row];
    }
    Product grouped = product;
    grouped.rows = rows;
    grouped.depth = (skipped + product.depth + E::kGroup - 1) / E::kGroup;
    grouped.depth_before /= E::kGroup;
    multiply_tiles<E>({grouped, row_scales});
}

template <typename E>
void multiply_rounding(const Product& whole) {
    for_each_depth_block(whole, kDeepestBlock, [](const Product& product) {
        RowScale row_scales[kMaxRows];
        multiply_rounded<E>(product, row_scales);
    });
}

}  // namespace
}  // namespace ov_gru::kernel
