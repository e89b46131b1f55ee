// States times packed columns, in tiles whose sums stay in registers.

#pragma once

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// The registers that sums may take. The rest hold weights and one element of a state.
constexpr size_t kAccumulators = kLanes == 16 ? 24 : 12;
constexpr size_t kTileRows = kAccumulators / 3;

// sums[row][column] = the column's bias + states[row] · the column's weights
struct Product {
    const float* const* states;
    size_t rows;
    size_t depth;
    const float* columns;
    size_t column_count;
    size_t column_stride;
    float* sums;
    size_t sums_stride;
};

template <size_t Rows, size_t Columns>
void multiply_tile(const Product& product, size_t first_row, size_t first_column) {
    const float* const* states = product.states + first_row;
    const size_t stride = product.column_stride, sums_stride = product.sums_stride;
    const float* biases = product.columns + first_column * stride;
    Vector sums[Rows * Columns];
#pragma GCC unroll 24
    for (size_t i = 0; i < Rows * Columns; ++i) {
        sums[i] = load(biases + i % Columns * stride);
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < product.depth; ++k) {
        const float* weights = biases + (1 + k) * kLanes;
#pragma GCC unroll 24
        for (size_t i = 0; i < Rows * Columns; ++i) {
            sums[i] += states[i / Columns][k] * load(weights + i % Columns * stride);
        }
    }
    float* out = product.sums + first_row * sums_stride + first_column * kLanes;
#pragma GCC unroll 24
    for (size_t i = 0; i < Rows * Columns; ++i) {
        store(out + i / Columns * sums_stride + i % Columns * kLanes, sums[i]);
    }
}

constexpr size_t widest_tile(size_t rows) {
    return rows == 1 ? 8 : rows == 2 ? 4 : 3;
}

// Finds the instance for a tile of run-time size.
template <size_t Rows = kTileRows, size_t Columns = widest_tile(Rows)>
inline void multiply_any_tile(const Product& product, Range rows, Range columns) {
    if constexpr (Rows > 1) {
        if (rows.end - rows.begin < Rows) {
            return multiply_any_tile<Rows - 1>(product, rows, columns);
        }
    }
    if constexpr (Columns > 1) {
        if (columns.end - columns.begin < Columns) {
            return multiply_any_tile<Rows, Columns - 1>(product, rows, columns);
        }
    }
    multiply_tile<Rows, Columns>(product, rows.begin, columns.begin);
}

// The size of the next tile. The last two are even, as a small one has too few sums to hide a multiply-add's latency.
inline size_t next_tile(size_t left, size_t largest) {
    return left >= 2 * largest ? largest : left > largest ? (left + 1) / 2 : left;
}

// Weights that overflow a cache leave their last columns in it, so every other product goes `backwards`.
inline void multiply(const Product& product, bool backwards) {
    for (size_t done = 0, width; done < product.column_count; done += width) {
        width = next_tile(product.column_count - done, widest_tile(product.rows));
        const size_t column = backwards ? product.column_count - done - width : done;
        for (size_t row = 0, height; row < product.rows; row += height) {
            height = next_tile(product.rows - row, kTileRows);
            multiply_any_tile(product, {row, row + height}, {column, column + width});
        }
    }
}

}  // namespace
}  // namespace ov_gru::kernel
