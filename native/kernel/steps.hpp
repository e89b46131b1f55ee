// What a recurrence hands to the stepper. Plain data, as in instruction_set.hpp.

#pragma once

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// A step has one phase for each product with R: that of the first gates with h, and that of any others with what the
// cell has set aside by then. A phase may start once the one before it is finished for all blocks of its rows.
struct CellShape {
    size_t gates;
    size_t first_gates;
    size_t states;  // h, and perhaps one that the gates do not multiply, which is kept aside

    constexpr size_t phases() const { return first_gates < gates ? 2 : 1; }
};

constexpr size_t kMostStates = 2;

// Columns are ordered as a step consumes them. For gates a, b and c:
//
//     W, and R with one phase    a b c  a b c  ...
//     R with two first gates     a b  a b  ...  c  c  ...
struct PackedCell {
    bool reverse;
    size_t hidden;
    size_t blocks;
    bool is_projected;  // its only source is x·Wᵀ already, and `input` holds nothing but biases
    Columns input;
    Columns recurrent;
};

// One task's operands and results. Those that it lacks are null.
struct Sequence {
    size_t batch;
    size_t steps;
    Sources x;
    View mask;      // zero at the steps to leave out
    View per_step;  // an operand of the cell's own
    View every_step[kMostStates];
    View projections;  // that another thread has made, for one row that one part runs
};

// [N, stride] each. Rows are aligned and padded to whole vectors.
struct States {
    size_t stride;
    float* by_turns[2];  // h: a step reads one and writes the other
    float* aside;
    bool start_at_zero;  // h
};

// What one thread computes of each step: at most kMaxRows rows of the batch, and some of their blocks.
struct alignas(kApart) Part {
    const PackedCell* cell;
    const Sequence* sequence;
    const States* states;
    Range rows;
    Range blocks;
    size_t chunk;        // the steps that are projected at once: a power of two, with at most kMaxRows rows in all
    float* projections;  // a vector for each gate, block and live row of the chunk
    float* sums;         // a vector for each gate, block and row
    uint8_t first_projection[kMaxRows];  // of each step of the chunk
};

// The job of a cell's vector code. Its range counts phases.
template <typename Form>
struct Stepping {
    const Form& form;
    Part& part;
};

}  // namespace ov_gru::kernel
