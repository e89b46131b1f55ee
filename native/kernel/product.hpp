// Rows times packed columns, in tiles whose sums stay in registers.
//
// The shape of a tile depends on the number of threads, so it must not change the order in which a sum is added up.

#pragma once

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// The registers that sums may take. The rest hold weights and one element of a row.
constexpr size_t kAccumulators = kLanes == 16 ? 24 : 12;
constexpr size_t kTileRows = kAccumulators / 3;

// sums[row][column] = the column's bias + rows[row] · the column's weights
struct Product {
    const float* const* rows;
    size_t row_count;
    size_t depth;
    size_t depth_before;  // that an earlier product has covered, and left in `sums`
    Columns columns;
    size_t column_count;
    float* sums;
    size_t sums_stride;
};

// Each sum is added up in `Chains` interleaved parts.
template <size_t Rows, size_t Width, size_t Chains>
void multiply_tile(const Product& product, size_t first_row, size_t first_column) {
    constexpr size_t kSums = Rows * Width;
    const float* const* rows = product.rows + first_row;
    const size_t stride = product.columns.stride, sums_stride = product.sums_stride, depth = product.depth;
    const float* biases = product.columns.data + first_column * stride;
    const float* weights = biases + (1 + product.depth_before) * kLanes;
    float* out = product.sums + first_row * sums_stride + first_column * kLanes;
    const auto place = [=](size_t i) { return out + i / Width * sums_stride + i % Width * kLanes; };

    Vector sums[Chains][kSums];
#pragma GCC unroll 24
    for (size_t i = 0; i < kSums; ++i) {
        sums[Chains - 1][i] = Vector{};
        sums[0][i] = load(product.depth_before ? place(i) : biases + i % Width * stride);
    }
    const auto add = [&](size_t chain, size_t k) __attribute__((always_inline)) {
#pragma GCC unroll 24
        for (size_t i = 0; i < kSums; ++i) {
            sums[chain][i] += rows[i / Width][k] * load(weights + k * kLanes + i % Width * stride);
        }
    };
    size_t k = 0;
#pragma GCC unroll 2
    for (; k + Chains <= depth; k += Chains) {
        add(0, k);
        if constexpr (Chains == 2) {
            add(1, k + 1);
        }
    }
    if (Chains == 2 && k < depth) {
        add(0, k);
    }
#pragma GCC unroll 24
    for (size_t i = 0; i < kSums; ++i) {
        store(place(i), Chains == 2 ? sums[0][i] + sums[Chains - 1][i] : sums[0][i]);
    }
}

constexpr size_t widest_tile(size_t rows, size_t chains = 1) {
    return chains == 2 ? (kLanes == 16 ? 8 : 6) : rows == 1 ? 8 : rows == 2 ? 4 : 3;
}

// Finds the instance for a tile of run-time size.
template <size_t Chains, size_t Rows, size_t Width = widest_tile(Rows, Chains)>
inline void multiply_any_tile(const Product& product, Range rows, Range columns) {
    if constexpr (Rows > 1) {
        if (rows.end - rows.begin < Rows) {
            return multiply_any_tile<Chains, Rows - 1>(product, rows, columns);
        }
    }
    if constexpr (Width > 1) {
        if (columns.end - columns.begin < Width) {
            return multiply_any_tile<Chains, Rows, Width - 1>(product, rows, columns);
        }
    }
    multiply_tile<Rows, Width, Chains>(product, rows.begin, columns.begin);
}

// The size of the next tile. The last two are even, as a small one has too few sums to hide a multiply-add's latency.
inline size_t next_tile(size_t left, size_t largest) {
    return left >= 2 * largest ? largest : left > largest ? (left + 1) / 2 : left;
}

// Weights that overflow a cache leave their last columns in it, so every other product goes `backwards`.
// Two chains halve the latency of a single row's product.
template <size_t Chains = 1>
inline void multiply(const Product& product, bool backwards = false) {
    constexpr size_t kRows = Chains == 2 ? 1 : kTileRows;
    for (size_t done = 0, width; done < product.column_count; done += width) {
        width = next_tile(product.column_count - done, widest_tile(product.row_count, Chains));
        const size_t column = backwards ? product.column_count - done - width : done;
        for (size_t row = 0, height; row < product.row_count; row += height) {
            height = next_tile(product.row_count - row, kRows);
            multiply_any_tile<Chains, kRows>(product, {row, row + height}, {column, column + width});
        }
    }
}

struct Position {
    size_t row;
    size_t step;
};

inline float* at(const View& view, Position position) {
    return view.data + position.row * view.row_stride + position.step * view.step_stride;
}

inline Columns columns_from(const Columns& columns, size_t first) {
    return {columns.data + first * columns.stride, columns.stride};
}

// x·Wᵀ + b for at most kMaxRows positions of x, into rows of `column_count` vectors.
inline void project(Sources x, const Position* positions, size_t count, Columns weights, size_t column_count,
                    float* sums) {
    const float* rows[kMaxRows];
    for (size_t source = 0, depth_before = 0; source < x.count; depth_before += x.views[source++].width) {
        for (size_t row = 0; row < count; ++row) {
            rows[row] = at(x.views[source], positions[row]);
        }
        multiply(
            {rows, count, x.views[source].width, depth_before, weights, column_count, sums, column_count * kLanes});
    }
}

}  // namespace
}  // namespace ov_gru::kernel
