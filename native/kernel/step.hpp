// What the vector code is given. Plain data only: step.cpp is compiled once per instruction set, and an inline
// function shared with the rest of the library could be linked in with instructions that the processor lacks.

#pragma once

#include <cstddef>
#include <cstdint>

namespace ov_gru::kernel {

constexpr size_t kCacheLine = 64 / sizeof(float);

enum class Activation { kSigmoid, kTanh, kRelu, kHardSigmoid, kLinear };

struct Variant {
    Activation gate_activation;
    Activation candidate_activation;
    bool reset_after;
    bool reverse;
};

// The hidden units are cut into blocks of one vector each. A column holds one gate's weights for one block: first its
// biases, then one vector for each element of the state. Columns are ordered as a step consumes them:
//
//     reset after     z r c  z r c  ...
//     reset before    z r  z r  ...  c  c  ...
struct PackedCell {
    Variant variant;
    size_t hidden;
    size_t blocks;
    size_t column_stride;
    const float* columns;
    const float* candidate_bias;  // added outside the reset gate; zeros where the reset gate comes first
};

// One call's tensors.
struct Sequence {
    size_t batch;
    size_t steps;
    const float* projection;  // [N, T, 3H]
    const uint8_t* mask;      // [N, T], or null
    float* every_step;        // [N, T, H]
};

// One call's working memory. Rows are aligned and padded to whole vectors.
struct Workspace {
    size_t stride;
    float* states[2];    // [N, stride] each; a step reads one and writes the other
    float* reset_state;  // [N, stride]: r * h, where the reset gate comes first
};

struct Range {
    size_t begin;
    size_t end;
};

constexpr size_t kMaxRows = 64;

// What one thread computes of each step: at most kMaxRows rows of the batch, and some of their blocks.
struct Part {
    const PackedCell* cell;
    const Sequence* sequence;
    const Workspace* workspace;
    Range rows;
    Range blocks;
    float* sums;  // three vectors for each row and block
};

struct InstructionSet {
    size_t lanes;
    // A step has one phase where the reset gate comes after the product, and two where it comes before. A phase may
    // start once the one before it is finished for all blocks of its rows.
    void (*run_phase)(const Part&, size_t phase);
};

extern const InstructionSet portable, avx2, avx512;

}  // namespace ov_gru::kernel
