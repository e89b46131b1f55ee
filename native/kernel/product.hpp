// States times packed columns, in tiles whose sums stay in registers.

#pragma once

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// The registers that sums may take. The rest hold weights and one element of a state.
constexpr size_t kAccumulators = kLanes == 16 ? 24 : 12;
constexpr size_t kTileRows = kAccumulators / 3;
constexpr size_t kWidestTile = 8;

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
    const size_t stride = product.column_stride;
    const float* weights = product.columns + first_column * stride;
    Vector sums[Rows][Columns];
#pragma GCC unroll 24
    for (size_t i = 0; i < Rows * Columns; ++i) {
        sums[i / Columns][i % Columns] = load(weights + i % Columns * stride);
    }
#pragma GCC unroll 2
    for (size_t k = 0; k < product.depth; ++k) {
        weights += kLanes;
#pragma GCC unroll 24
        for (size_t i = 0; i < Rows * Columns; ++i) {
            sums[i / Columns][i % Columns] += states[i / Columns][k] * load(weights + i % Columns * stride);
        }
    }
    const size_t sums_stride = product.sums_stride;
    float* out = product.sums + first_row * sums_stride + first_column * kLanes;
#pragma GCC unroll 24
    for (size_t i = 0; i < Rows * Columns; ++i) {
        store(out + i / Columns * sums_stride + i % Columns * kLanes, sums[i / Columns][i % Columns]);
    }
}

constexpr size_t widest_tile(size_t rows) {
    return rows == 1 ? kWidestTile : rows == 2 ? 4 : 3;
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

// Even shares, as a small last tile would have too few sums to hide the latency of a multiply-add.
inline Range share(size_t total, size_t index, size_t count) {
    return {total * index / count, total * (index + 1) / count};
}

// Weights that overflow a cache leave their last columns in it, so every other product goes `backwards`.
inline void multiply(const Product& product, bool backwards) {
    const size_t widest = widest_tile(product.rows);
    const size_t row_tiles = (product.rows + kTileRows - 1) / kTileRows;
    const size_t column_tiles = (product.column_count + widest - 1) / widest;
    for (size_t i = 0; i < column_tiles; ++i) {
        const Range columns = share(product.column_count, backwards ? column_tiles - 1 - i : i, column_tiles);
        for (size_t j = 0; j < row_tiles; ++j) {
            multiply_any_tile(product, share(product.rows, j, row_tiles), columns);
        }
    }
}

}  // namespace
}  // namespace ov_gru::kernel
