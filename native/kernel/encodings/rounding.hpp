// Products whose factors are rounded, so that one instruction takes a group of them. The encoding also has
//
//     Factor                             the type that they are rounded to
//     round(row, scales, depth, factors) which may write whole vectors, with zeros after the last. Gives the RowScale

#pragma once

#include "kernel/encodings/tiles.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// So many products of 8 and 16 bits cannot overflow 32.
constexpr size_t kDeepestBlock = 512;

inline Bits splat_group(const float* factors) {
    return Bits{} + load_as<uint32_t>(factors);
}

template <typename E>
void multiply_rounding(const Product& whole) {
    using Factor = typename E::Factor;
    static_assert(E::kGroup * sizeof(Factor) == sizeof(float));

    for_each_depth_block(whole, kDeepestBlock, [](const Product& product) {
        alignas(Vector) float rounded[kMaxRows][kDeepestBlock / E::kGroup + kCacheLine];
        const float* rows[kMaxRows];
        RowScale row_scales[kMaxRows];
        // A source may start within a group. Zeros stand in for its neighbours' factors.
        const size_t skipped = product.depth_before % E::kGroup;
        const float* scales = kHasScales<E> ? product.columns.factor_scales + product.depth_before : nullptr;
        for (size_t row = 0; row < product.row_count; ++row) {
            Factor* factors = reinterpret_cast<Factor*>(rounded[row]) + skipped;
            store_as(rounded[row], uint32_t{});
            store_as(factors + product.depth, uint32_t{});
            row_scales[row] = E::round(product.rows[row], scales, product.depth, factors);
            rows[row] = rounded[row];
        }
        Product grouped = product;
        grouped.rows = rows;
        grouped.depth = (skipped + product.depth + E::kGroup - 1) / E::kGroup;
        grouped.depth_before /= E::kGroup;
        multiply_tiles<E>({grouped, row_scales});
    });
}

}  // namespace
}  // namespace ov_gru::kernel
