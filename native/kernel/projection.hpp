// Products with the values that a layer reads.

#pragma once

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

inline Columns columns_from(const Columns& columns, size_t first) {
    return {columns.data + first * columns.stride, columns.stride, columns.factor_scales, columns.multiply};
}

// x·Wᵀ + b for at most kMaxRows positions of x, into rows of `column_count` vectors.
inline void project(Sources x, const Position* positions, size_t count, Columns weights, size_t column_count,
                    float* sums, bool is_awaited = false) {
    const float* rows[kMaxRows];
    for (size_t source = 0, depth_before = 0; source < x.count; depth_before += x.views[source++].width) {
        for (size_t row = 0; row < count; ++row) {
            rows[row] = at(x.views[source], positions[row]);
        }
        multiply_together({rows, count, x.views[source].width, depth_before, source > 0, weights, column_count, sums,
                           column_count * kLanes, is_awaited, false},
                          kLanes);
    }
}

}  // namespace
}  // namespace ov_gru::kernel
