// What the vector code is given. Plain data only: that code is compiled once for each instruction set, and an
// inline function shared with the rest of the library could be linked in with instructions that the processor lacks.

#pragma once

#include <cstddef>
#include <cstdint>

namespace ov_gru::kernel {

constexpr size_t kCacheLine = 64 / sizeof(float);
constexpr size_t kApart = 128;  // bytes between what two threads write: processors fetch cache lines in pairs

enum class Activation { kSigmoid, kTanh, kRelu, kHardSigmoid, kLinear, kSoftmax };

struct Range {
    size_t begin;
    size_t end;
};

// [N, T, width], with strides in floats. A value without time has one step.
struct View {
    float* data;
    size_t steps;
    size_t width;
    size_t row_stride;
    size_t step_stride;
};

// What a layer reads: values of the same N and T, side by side.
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

struct Variant {
    Activation gate_activation;
    Activation candidate_activation;
    bool reset_after;
    bool reverse;
    bool scores_candidate;  // whether a score scales the candidate's share, rather than the state's
};

// Columns are ordered as a step consumes them:
//
//     W, and R with reset after    z r c  z r c  ...
//     R with reset before          z r  z r  ...  c  c  ...
struct PackedCell {
    Variant variant;
    size_t hidden;
    size_t blocks;
    bool is_projected;  // its only source is x·Wᵀ already, and `input` holds nothing but biases
    Columns input;
    Columns recurrent;
};

// One call's operands of a GRU. Those that it lacks are null.
struct Sequence {
    size_t batch;
    size_t steps;
    Sources x;
    const uint8_t* mask;  // [N, T]
    View score;
    View every_step;
    View projections;  // that another thread has made, for one row that one part runs
};

// [N, stride] each. Rows are aligned and padded to whole vectors.
struct States {
    size_t stride;
    float* by_turns[2];  // a step reads one and writes the other
    float* reset;        // r * h, where the reset gate comes first
    bool start_at_zero;
};

// What one thread computes of each step: at most kMaxRows rows of the batch, and some of their blocks.
struct alignas(kApart) Part {
    const PackedCell* cell;
    const Sequence* sequence;
    const States* states;
    Range rows;
    Range blocks;
    size_t chunk;        // the steps that are projected at once: a power of two, with at most kMaxRows rows in all
    float* projections;  // three vectors for each live row of the chunk and each block
    float* sums;         // three vectors for each row and block
    uint8_t first_projection[kMaxRows];  // of each step of the chunk
};

// y = f(x·Wᵀ + b), into rows that are padded to whole vectors and follow each other.
struct Dense {
    Sources x;
    Columns weights;
    Activation activation;
    View y;
};

struct LayerCode {
    size_t lanes;
    // A step has one phase where the reset gate comes after the product, and two where it comes before. A phase may
    // start once the one before it is finished for all blocks of its rows.
    void (*run_phases)(Part&, Range phases);
    // A position counts the steps of all rows.
    void (*run_dense)(const Dense&, Range positions);
};

}  // namespace ov_gru::kernel
