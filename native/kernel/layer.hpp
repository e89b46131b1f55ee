// What the engine knows of a layer. Each kind is one file in layers/, and one row of layer_table.cpp.

#pragma once

#include <memory>
#include <optional>

#include "kernel/packing.hpp"
#include "kernel/threads.hpp"
#include "kernel/views.hpp"

namespace ov_gru::kernel {

// A place among a layer's values. The sources come first, and then the others in the order in which it names them.
using Slot = size_t;

// For one position of the first slot, in multiply-adds that each wait for their weight.
struct Cost {
    size_t total;
    size_t ahead = 0;  // the part of it that `run_ahead` can take over
};

// Of a product with what needs no earlier step: a weight then serves many positions while it is in a register.
inline size_t projection_cost(const Matrix& matrix, size_t positions) {
    return positions > 1 ? matrix.size() / 2 : matrix.size();
}

// Which steps of its operands a step of the results needs.
enum class Reach { kOwnStep, kEarlierSteps, kAllSteps };

// A layer's work on some steps. A call gives it all steps in order, and in several tasks only where there is one row.
struct Task {
    Range steps;
    size_t threads;
    Sources x;          // at these steps
    const View& ahead;  // what `run_ahead` has made of them, if it ran
    const View* views;  // by slot. A result that nothing needs has no data
    std::shared_ptr<void>& memory;

    View at_steps(std::optional<Slot> slot) const { return steps_of(slot ? views[*slot] : kNoView, steps); }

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

    virtual Cost cost(const View* views) const = 0;
    virtual Reach reach() const { return Reach::kOwnStep; }
    virtual void run(const Task& task) const = 0;
    // How many of the threads a task of all steps keeps busy.
    virtual size_t threads_used(const View* views, size_t threads) const {
        return threads_for(positions_of(views[0]) * cost(views).total, threads);
    }
    // Whether its result is its only source, element for element.
    virtual bool only_copies() const { return false; }

    // Of the weights that each step reads anew.
    virtual size_t bytes_per_step() const { return 0; }
    // Work on the sources alone, which another thread may do first. It makes this many floats for each step.
    virtual size_t ahead_width() const { return 0; }
    virtual void run_ahead(Sources, const View&) const {}

    // The instruction set outlives the layer; the pools do not.
    void prepare(const Pools& pools, const InstructionSet& instruction_set) {
        instruction_set_ = &instruction_set;
        pack(pools);
    }

protected:
    virtual void pack(const Pools&) {}

    // Has the task's threads share a range of the vector code's work.
    template <typename Job>
    void run_shared(const Task& task, const Job& job, size_t count) const {
        const size_t shares = std::min(task.threads > 1 ? threads_used(task.views, task.threads) : 1, count);
        in_parallel(shares, [&](size_t index) { instruction_set_->run(job, share(count, index, shares)); });
    }

    const InstructionSet* instruction_set_ = nullptr;
};

class Statement;

// Throws std::invalid_argument.
std::unique_ptr<Layer> read_layer(Statement& statement);

}  // namespace ov_gru::kernel
