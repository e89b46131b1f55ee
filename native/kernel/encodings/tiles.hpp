// Rows times packed columns, in tiles whose sums stay in registers, for weights of any width.
//
// The shape of a tile depends on the number of threads, so it must not change the order in which a sum is added up.
//
// An encoding is a struct that derives from Defaults, with
//
//     Weight                      the type that is stored
//     hold(value, weight)         stores a value, and says whether that was exact
//     fetch(weights)              one group of each lane's weights, as `add` takes them
//     add(sum, fetched, factors)  `factors` points to 32 bits that hold one group

#pragma once

#include <type_traits>

#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

struct Defaults {
    static constexpr Format kFormat = Format::kExact;
    static constexpr bool kIsForUnboundedStates = true;
    static constexpr size_t kGroup = 1;
    // Their sums take three registers each. The rest hold weights and a factor.
    static constexpr size_t kTileRows = kLanes == 16 ? 8 : 4;
    static constexpr size_t kAwaitedWidth = kLanes == 16 ? 8 : 6;  // of a tile of one row, in two chains
    using Sum = Vector;

    static Vector add(Vector sum, Vector weights, const float* factor) { return fused(splat(*factor), weights, sum); }
};

template <typename E>
constexpr bool kHasScales = std::is_same_v<typename E::Sum, Wholes>;

// What a row's sums of integers start from, and what one of them is worth.
struct RowScale {
    int32_t start;
    float scale;
    bool is_coarse;  // whether its rounding left out more than the weights' did
};

// Where a tile that keeps its weights puts them, as columns of f32.
struct Panel {
    float* data;
    size_t stride;
};

// A product as tiles take it: its depths count groups, and its rows hold one group in 32 bits.
struct Tiling {
    const Product& product;
    const RowScale* row_scales = nullptr;
    Panel panel{};
};

// Each sum is added up in `Chains` interleaved parts.
template <typename E, size_t Rows, size_t Width, size_t Chains, bool Keeps>
[[gnu::noinline]] void multiply_tile(const Tiling& tiling, size_t first_row, size_t first_column) {
    constexpr size_t kSums = Rows * Width, kGroupSize = E::kGroup * kLanes;
    const Product& product = tiling.product;
    const float* const* rows = product.rows + first_row;
    const size_t stride = product.columns.stride, sums_stride = product.sums_stride, depth = product.depth;
    const float* biases = product.columns.data + first_column * stride;
    const auto weights = [=, first = product.depth_before](size_t column, size_t k) {
        const float* start = biases + column * stride + (kHasScales<E> ? 2 : 1) * kLanes;
        return reinterpret_cast<const typename E::Weight*>(start) + (first + k) * kGroupSize;
    };
    float* out = product.sums + first_row * sums_stride + first_column * kLanes;
    const auto place = [=](size_t i) { return out + i / Width * sums_stride + i % Width * kLanes; };
    const auto base = [=, continues = product.continues](size_t i) {
        return continues ? place(i) : biases + i % Width * stride;
    };

    typename E::Sum sums[Chains][kSums];
#pragma GCC unroll 24
    for (size_t i = 0; i < kSums; ++i) {
        sums[Chains - 1][i] = typename E::Sum{};
        if constexpr (kHasScales<E>) {
            sums[0][i] = Wholes{} + tiling.row_scales[first_row + i / Width].start;
        } else {
            sums[0][i] = load_as<typename E::Sum>(base(i));
        }
    }
    [[maybe_unused]] const Panel panel = tiling.panel;
    const auto add = [&](size_t chain, size_t k) __attribute__((always_inline)) {
        decltype(E::fetch(nullptr)) fetched[Width];
#pragma GCC unroll 24
        for (size_t i = 0; i < kSums; ++i) {
            if (i < Width) {
                fetched[i] = E::fetch(weights(i, k));
                if constexpr (Keeps) {
                    store(panel.data + i * panel.stride + (1 + k) * kLanes, fetched[i]);
                }
            }
            sums[chain][i] = E::add(sums[chain][i], fetched[i % Width], rows[i / Width] + k);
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
        const auto sum = Chains == 2 ? sums[0][i] + sums[Chains - 1][i] : sums[0][i];
        if constexpr (kHasScales<E>) {
            const Vector scale =
                tiling.row_scales[first_row + i / Width].scale * load(biases + i % Width * stride + kLanes);
            store(place(i), fused(__builtin_convertvector(sum, Vector), scale, load(base(i))));
        } else {
            store_as(place(i), sum);
        }
    }
}

constexpr size_t widest_tile(size_t rows) {
    return rows == 1 ? 8 : rows == 2 ? 4 : 3;
}

// Finds the instance for a tile of run-time size. One that keeps its weights has all its rows.
template <typename E, size_t Chains, bool Keeps, size_t Rows,
          size_t Width = Chains == 2 ? E::kAwaitedWidth : widest_tile(Rows)>
inline void multiply_any_tile(const Tiling& tiling, Range rows, Range columns) {
    if constexpr (Rows > 1 && !Keeps) {
        if (rows.end - rows.begin < Rows) {
            return multiply_any_tile<E, Chains, Keeps, Rows - 1>(tiling, rows, columns);
        }
    }
    if constexpr (Width > 1) {
        if (columns.end - columns.begin < Width) {
            return multiply_any_tile<E, Chains, Keeps, Rows, Width - 1>(tiling, rows, columns);
        }
    }
    multiply_tile<E, Rows, Width, Chains, Keeps>(tiling, rows.begin, columns.begin);
}

template <typename Body>
inline void for_each_column_tile(const Product& product, size_t widest, const Body& body) {
    for (size_t done = 0, width; done < product.column_count; done += width) {
        width = next_tile(product.column_count - done, widest);
        const size_t column = product.backwards ? product.column_count - done - width : done;
        body(Range{column, column + width});
    }
}

template <typename E>
inline void multiply_tiles(const Tiling& tiling) {
    const Product& product = tiling.product;
    if (product.is_awaited) {  // two chains halve the latency
        return for_each_column_tile(product, E::kAwaitedWidth,
                                    [&](Range columns) { multiply_any_tile<E, 2, false, 1>(tiling, {0, 1}, columns); });
    }
    for_each_column_tile(product, widest_tile(product.row_count), [&](Range columns) {
        for (size_t row = 0, height; row < product.row_count; row += height) {
            height = next_tile(product.row_count - row, E::kTileRows);
            multiply_any_tile<E, 1, false, E::kTileRows>(tiling, {row, row + height}, columns);
        }
    });
}

// Calls `body` with products of at most `most` factors, which together are this one. There is at least one.
template <typename Body>
inline void for_each_depth_block(const Product& product, size_t most, const Body& body) {
    if (product.depth <= most) {
        return body(product);
    }
    const float* rows[kMaxRows];
    Product block = product;
    block.rows = rows;
    for (size_t done = 0; done < product.depth; done += most) {
        for (size_t row = 0; row < product.row_count; ++row) {
            rows[row] = product.rows[row] + done;
        }
        block.depth = product.depth - done < most ? product.depth - done : most;
        block.depth_before = product.depth_before + done;
        body(block);
        block.continues = true;
    }
}

template <typename E>
bool pack_unit(const float* weights, size_t depth, size_t lane, float* groups) {
    auto* first = reinterpret_cast<typename E::Weight*>(groups) + lane * E::kGroup;
    bool is_exact = true;
    for (size_t k = 0; k < depth; ++k) {
        typename E::Weight weight;
        is_exact &= E::hold(weights[k], weight);
        store_as(first + k / E::kGroup * E::kGroup * kLanes + k % E::kGroup, weight);
    }
    return is_exact;
}

template <typename E>
constexpr Encoding encoding_of(void (*multiply)(const Product&)) {
    return {E::kFormat, E::kIsForUnboundedStates, kHasScales<E>, E::kGroup, sizeof(typename E::Weight), pack_unit<E>,
            multiply};
}

}  // namespace
}  // namespace ov_gru::kernel
