// A GRU's recurrent weights, packed for this processor, and the run over a sequence.

#pragma once

#include <memory>
#include <new>

#include "kernel/step.hpp"

namespace ov_gru::kernel {

// Uninitialised floats that start on a cache line.
class Buffer {
public:
    explicit Buffer(size_t size) : floats_(static_cast<float*>(::operator new(size * sizeof(float), kAlignment))) {}
    float* data() const { return floats_.get(); }

private:
    static constexpr std::align_val_t kAlignment{128};
    struct Free {
        void operator()(float* floats) const { ::operator delete(floats, kAlignment); }
    };
    std::unique_ptr<float, Free> floats_;
};

// Immutable, so any number of threads may run it at once.
class Recurrence {
public:
    // `weights` is [3H, H + 2]. Each row ends in its input bias and its recurrent bias.
    Recurrence(const Variant& variant, size_t hidden, const float* weights);

    size_t hidden() const { return cell_.hidden; }

    // Both states are [N, H]. A null initial state is zeros.
    void run(const Sequence& sequence, const float* initial_state, float* final_state) const;

private:
    void pack(const float* weights);
    void run_steps(const Sequence& sequence, const Workspace& workspace) const;

    const InstructionSet& instruction_set_;
    PackedCell cell_;
    Buffer packed_;
};

}  // namespace ov_gru::kernel
