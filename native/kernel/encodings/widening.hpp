// Products whose weights are widened to f32 as they are read. They give the same bits as f32 weights would.

#pragma once

#include "kernel/encodings/tiles.hpp"

namespace ov_gru::kernel {
namespace OV_GRU_INSTRUCTION_SET {
extern const Encoding f32;
}

namespace {  // one copy per instruction set

// On some processors widening takes the turn of a multiply-add. So of several tiles only the first widens, and leaves
// the weights in a panel for the others.
template <typename E>
void multiply_widening(const Product& whole) {
    constexpr size_t kPanelDepth = 256, kPanelStride = (1 + kPanelDepth) * kLanes, kWidth = widest_tile(E::kTileRows);

    if (whole.row_count < 2 * E::kTileRows) {
        return multiply_tiles<E>({whole});
    }
    alignas(Vector) float panel[kWidth * kPanelStride];
    for_each_depth_block(whole, kPanelDepth, [&](const Product& product) {
        Product rest = product;
        rest.rows += E::kTileRows, rest.row_count -= E::kTileRows;
        rest.columns = {panel, kPanelStride, nullptr, OV_GRU_INSTRUCTION_SET::f32.multiply};
        rest.depth_before = 0;
        for_each_column_tile(product, kWidth, [&](Range columns) {
            multiply_any_tile<E, 1, true, E::kTileRows>({product, nullptr, panel, kPanelStride}, {0, E::kTileRows},
                                                        columns);
            rest.column_count = columns.end - columns.begin;
            for (size_t column = 0; column < rest.column_count; ++column) {
                const float* biases = product.columns.data + (columns.begin + column) * product.columns.stride;
                store(panel + column * kPanelStride, load(biases));
            }
            rest.sums = product.sums + E::kTileRows * product.sums_stride + columns.begin * kLanes;
            rest.columns.multiply(rest);
        });
    });
}

}  // namespace
}  // namespace ov_gru::kernel
