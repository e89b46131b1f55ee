// What the vector code is given. Plain data only: that code is compiled once for each instruction set, and an
// inline function shared with the rest of the library could be linked in with instructions that the processor lacks.
// So the few functions here are static.

#pragma once

#include <cstddef>
#include <cstdint>

namespace ov_gru::kernel {

constexpr size_t kCacheLine = 64 / sizeof(float);
constexpr size_t kApart = 128;  // bytes between what two threads write: processors fetch cache lines in pairs

enum class Activation { kSigmoid, kTanh, kRelu, kHardSigmoid, kLinear, kSoftsign, kElu, kSelu };

struct Range {
    size_t begin;
    size_t end;
};

// The last three axes of a value, with strides in floats. A value with two axes has one step.
struct View {
    float* data;
    size_t rows;
    size_t steps;
    size_t width;
    ptrdiff_t row_stride;
    ptrdiff_t step_stride;
    ptrdiff_t stride;  // 1, unless its layer allows another
};

struct Position {
    size_t row;
    size_t step;
};

static inline float* at(const View& view, Position position) {
    return view.data + ptrdiff_t(position.row) * view.row_stride + ptrdiff_t(position.step) * view.step_stride;
}

static inline size_t positions_of(const View& view) {
    return view.rows * view.steps;
}

// Positions are counted row by row.
static inline Position position_in(const View& view, size_t index) {
    return index < view.steps ? Position{0, index} : Position{index / view.steps, index % view.steps};
}

static inline Position after(Position position, const View& view) {
    return position.step + 1 < view.steps ? Position{position.row, position.step + 1} : Position{position.row + 1, 0};
}

// The values in a layer's `from`.
struct Sources {
    const View* views;
    size_t count;
};

struct Product;

// Packed weights. A layer's units are cut into blocks of one vector each. A column holds one gate's weights for one
// block: a vector of biases, one of scales if the weights are integers, and then the weights as their encoding has
// them.
struct Columns {
    const float* data;
    size_t stride;
    const float* factor_scales;  // if the weights are integers: one for each element of a row that they multiply
    void (*multiply)(const Product&);
};

// The most rows of one product.
constexpr size_t kMaxRows = 64;

// sums[row][column] = the column's bias + rows[row] · the column's weights. A row's elements are called factors.
struct Product {
    const float* const* rows;
    size_t row_count;
    size_t depth;
    size_t depth_before;  // the weights of each column to pass over
    bool continues;       // from what an earlier product has left in `sums`, in place of the biases
    Columns columns;
    size_t column_count;
    float* sums;
    size_t sums_stride;
    bool is_awaited;  // it is one row, with nothing else to do meanwhile
    bool backwards;   // from the last column to the first
};

// Calls `columns.multiply`, or divides the product among the threads of a chorus.
void multiply_together(const Product& product, size_t lanes);

// What a model has chosen to round its weights to. It allows the factors to be rounded too.
enum class Format { kExact, kBf16, kInt8 };

// One way to hold weights in columns, and to multiply by them.
struct Encoding {
    Format format;                 // which it serves. An exact encoding serves all
    bool is_for_unbounded_states;  // too. Nothing squashes their errors, so they need finer rounding
    bool has_scales;
    size_t group;  // of consecutive weights of one unit, which share a lane
    size_t weight_bytes;
    // Writes one unit's weights into a lane of a column. False if it cannot hold them exactly.
    bool (*pack)(const float* weights, size_t depth, size_t lane, float* groups);
    void (*multiply)(const Product&);
};

// A layer's vector code, for a job that its own file declares. That file is compiled once as the rest of the library
// is, and once for each width of vectors, with OV_GRU_LANES defined, to specialise this.
template <typename Job, size_t Lanes>
void run_vectors(const Job& job, Range range);

}  // namespace ov_gru::kernel
