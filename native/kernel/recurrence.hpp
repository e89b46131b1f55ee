// The layer of any cell: its operands and results, its gates' weights, and how threads share its steps.

#pragma once

#include <vector>

#include "kernel/statement.hpp"
#include "kernel/steps.hpp"

namespace ov_gru::kernel {

// Whether its values are at most 1 in size.
bool is_bounded(Activation activation);

class Recurrence : public Layer {
public:
    Cost cost(const View*) const final;
    Reach reach() const final { return cell_.reverse ? Reach::kAllSteps : Reach::kEarlierSteps; }
    void run(const Task& task) const final;
    size_t threads_used(const View* views, size_t threads) const final;

    size_t bytes_per_step() const final { return packed_recurrent_.weight_bytes(); }
    size_t ahead_width() const final { return shape_.gates * cell_.blocks * instruction_set_->lanes; }
    void run_ahead(Sources x, const View& projections) const final;

protected:
    Recurrence(Statement& statement, CellShape shape);

    size_t units() const { return cell_.hidden; }
    // `recurrent_bias` is added to the last gate's product with R.
    void pack_gates(const Pools& pools, bool h_is_bounded, std::optional<Tensor> recurrent_bias = {});
    virtual void run_phases(Part& part, Range phases) const = 0;

    std::optional<Slot> per_step_;

private:
    struct Scratch;
    struct Dealing;

    struct State {
        std::optional<Slot> start;
        Slot every_step, final;
    };

    Dealing deal(const View& x, size_t threads) const;
    void run_steps(const Sequence& sequence, const States& states, size_t threads, Scratch& scratch) const;

    const CellShape shape_;
    Matrix input_, recurrent_;
    Tensor biases_;
    std::optional<Slot> mask_;
    std::vector<State> states_;
    PackedMatrix packed_input_, packed_recurrent_;
    PackedCell cell_{};
};

// `Form` is the plain data that the cell's vector code is given.
template <typename Form>
class RecurrenceOf : public Recurrence {
protected:
    using Recurrence::Recurrence;

    void run_phases(Part& part, Range phases) const final {
        instruction_set_->run(Stepping<Form>{form_, part}, phases);
    }

    Form form_{};
};

}  // namespace ov_gru::kernel
