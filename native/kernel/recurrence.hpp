// A GRU's weights, packed for this processor, and the run over a sequence.

#pragma once

#include <vector>

#include "kernel/packing.hpp"
#include "kernel/program.hpp"

namespace ov_gru::kernel {

// As OpenVINO's GRUSequence has them for one direction.
struct Weights {
    const float* input;      // [3H, I]
    const float* recurrent;  // [3H, H]
    const float* biases;     // [3H], and then the candidate's recurrent bias where the reset gate comes after
    Format format = Format::kExact;
    const float* scales = nullptr;  // with int8: those of W, and then those of R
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

    // The layer must outlive it.
    Recurrence(const InstructionSet& instruction_set, const Layer& layer, const Weights& weights);

    size_t recurrent_bytes() const { return recurrent_.weight_bytes(); }

    // The floats that each step has in Sequence::projections.
    size_t projection_size() const { return 3 * cell_.blocks * instruction_set_.lanes; }
    void project(Sources x, const View& projections) const;

    // Returns the final state, which lies in `scratch`. `start` may be the last run's, or null for zeros.
    View run(const Sequence& sequence, const View& start, size_t threads, Scratch& scratch) const;

private:
    void run_steps(const Sequence& sequence, const States& states, size_t threads, Scratch& scratch) const;

    const InstructionSet& instruction_set_;
    const Layer& layer_;
    PackedMatrix input_, recurrent_;
    PackedCell cell_;
};

}  // namespace ov_gru::kernel
