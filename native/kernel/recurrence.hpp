// A GRU's weights, packed for this processor, and the run over a sequence.

#pragma once

#include <vector>

#include "kernel/packing.hpp"

namespace ov_gru::kernel {

// As OpenVINO's GRUSequence has them for one direction.
struct Weights {
    const float* input;      // [3H, I]
    const float* recurrent;  // [3H, H]
    const float* biases;     // [3H], and then the candidate's recurrent bias where the reset gate comes after
};

// Immutable, so any number of threads may run it at once.
class Recurrence {
public:
    // What a run works in, and leaves for the next.
    struct Scratch {
        Buffer states;
        Buffer sums;
        std::vector<Part> parts;
    };

    // With a `width` of 0, its source is x·Wᵀ already.
    Recurrence(const InstructionSet& instruction_set, const Variant& variant, size_t hidden, size_t width,
               const Weights& weights);

    // In multiply-adds.
    size_t work_of_a_step() const { return 3 * cell_.hidden * (cell_.hidden + width_); }
    size_t recurrent_bytes() const { return 3 * cell_.hidden * cell_.hidden * sizeof(float); }

    // A null `start` is zeros. Returns the final state, which lies in `scratch`.
    View run(const Sequence& sequence, const View& start, size_t threads, Scratch& scratch) const;

private:
    void run_steps(const Sequence& sequence, const States& states, size_t threads, Scratch& scratch) const;

    const InstructionSet& instruction_set_;
    size_t width_;
    PackedMatrix input_, recurrent_;
    PackedCell cell_;
};

}  // namespace ov_gru::kernel
