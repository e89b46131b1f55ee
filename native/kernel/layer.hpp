// What the engine knows of a layer. Each kind is one file in layers/, and one row of layer_table.cpp.

#pragma once

#include <memory>
#include <optional>

#include "kernel/packing.hpp"
#include "kernel/views.hpp"

namespace ov_gru::kernel {

using ValueId = size_t;  // a place in Program::values()

// For one step of one row, in multiply-adds that each wait for their weight.
struct Cost {
    size_t total;
    size_t ahead = 0;  // the part of it that `run_ahead` can take over
};

// Of a product with what needs no earlier step: a weight then serves many steps while it is in a register.
inline size_t projection_cost(const Matrix& matrix) {
    return matrix.size() / 2;
}

// Which steps of its operands a step of the results needs.
enum class Reach { kOwnStep, kEarlierSteps, kAllSteps };

// A layer's work on some steps. A call gives it all steps in order, and in several tasks only at a batch of one row.
struct Task {
    size_t batch;
    Range steps;
    size_t threads;
    Sources x;   // at these steps
    View ahead;  // what `run_ahead` has made of them, if it ran
    const View* values;
    const uint8_t* const* masks;
    std::shared_ptr<void>& memory;

    // A result that nothing needs has no data.
    const View& whole(ValueId value) const { return values[value]; }
    View at_steps(std::optional<ValueId> value) const { return value ? steps_of(values[*value], steps) : View{}; }
    // Null is all true.
    const uint8_t* mask(std::optional<ValueId> value) const {
        return value && masks[*value] ? masks[*value] + steps.begin : nullptr;
    }

    // The layer's own, as its last task in this workspace has left it.
    template <typename Scratch>
    Scratch& scratch() const {
        if (!memory) {
            memory.reset(new Scratch());
        }
        return *static_cast<Scratch*>(memory.get());
    }
};

// Its constructor takes a Statement, and reads its settings, operands and tensors from that. Once packed it is
// immutable, so any number of threads may run it at once.
class Layer {
public:
    virtual ~Layer() = default;

    virtual Cost cost() const = 0;
    virtual Reach reach() const = 0;
    // The instruction set outlives the layer; the pools do not.
    virtual void pack(const Pools&, const InstructionSet&) {}
    virtual void run(const Task& task) const = 0;

    // Of the weights that each step reads anew.
    virtual size_t bytes_per_step() const { return 0; }
    // Work on the sources alone, which another thread may do first. It makes this many floats for each step.
    virtual size_t ahead_width() const { return 0; }
    virtual void run_ahead(Sources, const View&) const {}
};

class Statement;

// Throws std::invalid_argument.
std::unique_ptr<Layer> read_layer(Statement& statement);

}  // namespace ov_gru::kernel
