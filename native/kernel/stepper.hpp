// The steps of any cell. The projection x·Wᵀ + b is made for a chunk of steps at once.
//
// A cell is a struct with
//
//     kShape              its CellShape
//     open_gates(step)    only with two phases: follows the first product, and sets aside the factors of the second
//     finish(step)        follows the last product, and stores the new states
//
// Both work through `step.for_each_block`.

#pragma once

#include "kernel/projection.hpp"
#include "kernel/steps.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// Takes one part through phases. With `Alone` the batch has one row. Its steps are short, so that every loop and every
// lookup shows.
template <typename Cell, bool Alone>
class Stepper {
    static constexpr size_t kGates = Cell::kShape.gates, kFirst = Cell::kShape.first_gates, kLater = kGates - kFirst;

    // One row's data, from a part's first unit on.
    struct Row {
        const float* projection;
        float *first_sums, *later_sums;
        const float* state;
        float *next_state, *aside;
        const float* per_step;
        size_t first_unit;
    };

public:
    // One vector of units of one row.
    struct Block {
        const Row& row;
        size_t unit;

        Vector input(size_t gate) const { return load(row.projection + kGates * unit + gate * kLanes); }
        // The gate's product with R. A cell may keep what it likes in its place.
        float* sum(size_t gate) const {
            return gate < kFirst ? row.first_sums + kFirst * unit + gate * kLanes
                                 : row.later_sums + kLater * unit + (gate - kFirst) * kLanes;
        }
        Vector argument(size_t gate) const { return input(gate) + load(sum(gate)); }
        Vector state() const { return load(row.state + unit); }
        float* next_state() const { return row.next_state + unit; }
        float* aside() const { return row.aside + unit; }
        float per_step() const { return *row.per_step; }
        Vector of_units(const float* padded) const { return load(padded + row.first_unit + unit); }
    };

    Stepper(const Cell& form, Part& part)
        : form_(form),
          part_(part),
          cell_(*part.cell),
          sequence_(*part.sequence),
          states_(*part.states),
          rows_(Alone ? Range{0, 1} : part.rows),
          blocks_(part.blocks.end - part.blocks.begin),
          first_unit_(part.blocks.begin * kLanes),
          units_((part.blocks.end == cell_.blocks ? cell_.hidden : part.blocks.end * kLanes) - first_unit_) {}

    void run(size_t phase) {
        if constexpr (kLater == 0) {
            begin_step(phase);
            multiply_columns(state(0), state(1), 0, kGates);
        } else if (phase % 2 == 0) {
            begin_step(phase / 2);
            multiply_columns(state(0), states_.aside, 0, kFirst);
            return form_.open_gates(*this);
        } else {
            find_live_rows(phase / 2);
            multiply_columns(states_.aside, state(1), kFirst, kLater);
        }
        form_.finish(*this);
        hand_out();
    }

    // Calls body(block) for each block of each live row.
    template <typename Body>
    void for_each_block(Body body) const {
        const size_t end = blocks_ * kLanes;
        for (size_t live = 0; live < live_count(); ++live) {
            const Row row = live_row(live);
            for (size_t unit = 0; unit < end; unit += kLanes) {
                body(Block{row, unit});
            }
        }
    }

    // Calls body(block, the activation's function).
    template <typename Body>
    void for_each_block(Activation activation, Body body) const {
        with_function(activation, [=](auto function) { for_each_block([=](Block block) { body(block, function); }); });
    }

private:
    size_t time_of(size_t step) const { return cell_.reverse ? sequence_.steps - 1 - step : step; }
    bool is_live(Position place) const { return !sequence_.mask.data || *at(sequence_.mask, place) != 0; }
    bool is_projected_ahead() const { return Alone && sequence_.projections.data; }
    size_t live_count() const { return Alone ? live_count_ != 0 : live_count_; }
    size_t row_of(size_t live) const { return Alone ? 0 : live_rows_[live]; }
    float* state(size_t steps_ahead) const { return states_.by_turns[(step_ + steps_ahead) % 2]; }
    size_t sums_stride() const { return kGates * blocks_ * kLanes; }
    Columns input_columns(size_t first) const { return columns_from(cell_.input, kGates * part_.blocks.begin + first); }

    void begin_step(size_t step) {
        if (is_projected_ahead()) {  // they come from another core, so ask a step early
            prefetch(at(sequence_.projections, {0, step}), (step + 1 < sequence_.steps ? 2 : 1) * sums_stride());
        } else if ((step & (part_.chunk - 1)) == 0) {
            project_chunk(step);
        }
        find_live_rows(step);
    }

    void find_live_rows(size_t step) {
        step_ = step, time_ = time_of(step), live_count_ = 0;
        for (size_t row = rows_.begin; row < rows_.end; ++row) {
            if (is_live({row, time_})) {
                live_rows_[live_count_++] = row;
            }
        }
        projections_ = is_projected_ahead()
                           ? at(sequence_.projections, {0, step})
                           : part_.projections + part_.first_projection[step & (part_.chunk - 1)] * sums_stride();
    }

    // Each part projects its own blocks, so the results never leave its core.
    [[gnu::noinline]] void project_chunk(size_t first_step) const {
        Position positions[kMaxRows];
        size_t count = 0;
        for (size_t ahead = 0; ahead < part_.chunk && first_step + ahead < sequence_.steps; ++ahead) {
            part_.first_projection[ahead] = count;
            for (size_t row = rows_.begin; row < rows_.end; ++row) {
                if (const Position position{row, time_of(first_step + ahead)}; is_live(position)) {
                    positions[count++] = position;
                }
            }
        }
        if (!cell_.is_projected) {
            return project(sequence_.x, positions, count, input_columns(0), kGates * blocks_, part_.projections);
        }
        for (size_t row = 0; row < count; ++row) {
            interleave(at(sequence_.x.views[0], positions[row]) + first_unit_, part_.projections + row * sums_stride());
        }
    }

    // A projection that was made elsewhere has one gate after the other.
    void interleave(const float* gates, float* projection) const {
        const Columns biases = input_columns(0);
        const float* bias = biases.data;
        for (size_t unit = 0; unit < units_; unit += kLanes) {
            for (size_t gate = 0; gate < kGates; ++gate, bias += biases.stride, projection += kLanes) {
                store(projection, load_first(gates + gate * cell_.hidden + unit, units_ - unit) + load(bias));
            }
        }
    }

    Row live_row(size_t live) const {
        const size_t offset = row_of(live) * states_.stride + first_unit_;
        float* sums = part_.sums + live * sums_stride();
        const float* per_step = sequence_.per_step.data ? at(sequence_.per_step, {row_of(live), time_}) : nullptr;
        return {projections_ + live * sums_stride(),
                sums,
                sums + kFirst * blocks_ * kLanes,
                state(0) + offset,
                state(1) + offset,
                states_.aside + offset,
                per_step,
                first_unit_};
    }

    // `written` is where the phase will put its results.
    void multiply_columns(const float* factors, const float* written, size_t first_gate, size_t gates) const {
        if (live_count() == 0) {
            return;
        }
        const float* rows[Alone ? 1 : kMaxRows];
        for (size_t live = 0; live < live_count(); ++live) {
            rows[live] = factors + row_of(live) * states_.stride;
            if (blocks_ != cell_.blocks) {  // what other cores touched last is slow to come, so ask for all at once
                prefetch(rows[live], cell_.hidden);
                prefetch<true>(written + row_of(live) * states_.stride + first_unit_, units_);
            }
        }
        const size_t depth = step_ == 0 && states_.start_at_zero ? 0 : cell_.hidden;
        const size_t column = first_gate * cell_.blocks + gates * part_.blocks.begin;
        float* sums = part_.sums + first_gate * blocks_ * kLanes;
        // Weights that overflow a cache leave their last columns in it, so every other product goes backwards.
        multiply_together({rows, live_count(), depth, 0, false, columns_from(cell_.recurrent, column), gates * blocks_,
                           sums, sums_stride(), Alone, step_ % 2 == 1},
                          kLanes);
    }

    // Holds the masked rows' states, and copies every row's to the result.
    void hand_out() const {
        for (size_t row = rows_.begin; row < rows_.end; ++row) {
            const size_t offset = row * states_.stride + first_unit_;
            if (!is_live({row, time_})) {
                __builtin_memcpy(state(1) + offset, state(0) + offset, blocks_ * sizeof(Vector));
            }
            for (size_t index = 0; index < Cell::kShape.states; ++index) {
                if (const View& result = sequence_.every_step[index]; result.data) {
                    const float* from = (index == 0 ? state(1) : states_.aside) + offset;
                    float* to = at(result, {row, time_}) + first_unit_;
                    for (size_t unit = 0; unit < units_; unit += kLanes) {
                        store_first(to + unit, load(from + unit), units_ - unit);
                    }
                }
            }
        }
    }

    const Cell form_;
    Part& part_;
    const PackedCell& cell_;
    const Sequence& sequence_;
    const States& states_;
    const Range rows_;
    const size_t blocks_, first_unit_, units_;

    size_t step_, time_, live_count_;
    size_t live_rows_[Alone ? 1 : kMaxRows];
    const float* projections_;  // of the step's first live row
};

// Flattened, so that the stepper's members stay in registers.
template <bool Alone, typename Cell>
[[gnu::flatten, gnu::noinline]] void run_phases_with(const Cell& cell, Part& part, Range phases) {
    Stepper<Cell, Alone> stepper(cell, part);
    for (size_t phase = phases.begin; phase < phases.end; ++phase) {
        stepper.run(phase);
    }
}

template <typename Cell>
void run_phases(const Cell& cell, Part& part, Range phases) {
    part.sequence->batch == 1 ? run_phases_with<true>(cell, part, phases) : run_phases_with<false>(cell, part, phases);
}

}  // namespace
}  // namespace ov_gru::kernel
