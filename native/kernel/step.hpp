// The steps of a GRU. The projection p = x·Wᵀ + b is made for a chunk of steps at once.
//
//     z, r = f(p + h·Rᵀ)
//     c    = g(p + r * (h·Rᵀ + b'))    reset after
//     c    = g(p + (r * h)·Rᵀ)         reset before
//     h'   = z * h + (1 - z) * c

#pragma once

#include "kernel/projection.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

enum Gate : size_t { kUpdate, kReset, kCandidate };

// One row's data, from a part's first unit on.
struct Row {
    const float* projection;
    float* sums;
    const float* state;
    float* next_state;
    float* reset_state;

    Vector input(Gate gate, size_t unit) const { return load(projection + 3 * unit + gate * kLanes); }

    void blend(size_t unit, Vector z, Vector c) const {
        store(next_state + unit, (1.0f - z) * c + z * load(state + unit));
    }
};

// Takes one part through phases. A phase is one product and the activations that follow it.
// With `Alone` the batch has one row. Its steps are short, so that every loop and every lookup shows.
template <bool Alone>
class Stepper {
public:
    explicit Stepper(Part& part)
        : part_(part),
          cell_(*part.cell),
          sequence_(*part.sequence),
          states_(*part.states),
          rows_(Alone ? Range{0, 1} : part.rows),
          blocks_(part.blocks.end - part.blocks.begin),
          first_unit_(part.blocks.begin * kLanes),
          units_((part.blocks.end == cell_.blocks ? cell_.hidden : part.blocks.end * kLanes) - first_unit_) {}

    void run(size_t phase) {
        if (cell_.variant.reset_after) {
            begin_step(phase);
            multiply_columns(state(0), state(1), 3 * part_.blocks.begin, 3, 0);
            activate_all();
            hand_out();
        } else if (phase % 2 == 0) {
            begin_step(phase / 2);
            multiply_columns(state(0), states_.reset, 2 * part_.blocks.begin, 2, 0);
            activate_gates();
        } else {
            find_live_rows(phase / 2);
            multiply_columns(states_.reset, state(1), 2 * cell_.blocks + part_.blocks.begin, 1, candidate_offset());
            activate_candidate();
            hand_out();
        }
    }

private:
    size_t time_of(size_t step) const { return cell_.variant.reverse ? sequence_.steps - 1 - step : step; }
    bool is_live(Position place) const {
        return !sequence_.mask || sequence_.mask[place.row * sequence_.steps + place.step];
    }
    bool is_projected_ahead() const { return Alone && sequence_.projections.data; }
    size_t live_count() const { return Alone ? live_count_ != 0 : live_count_; }
    size_t row_of(size_t live) const { return Alone ? 0 : live_rows_[live]; }
    float* state(size_t steps_ahead) const { return states_.by_turns[(step_ + steps_ahead) % 2]; }
    size_t sums_stride() const { return 3 * blocks_ * kLanes; }
    size_t candidate_offset() const { return 2 * blocks_ * kLanes; }  // in a row of sums, where the reset comes before
    Columns input_columns(size_t first) const { return columns_from(cell_.input, 3 * part_.blocks.begin + first); }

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
            return project(sequence_.x, positions, count, input_columns(0), 3 * blocks_, part_.projections);
        }
        for (size_t row = 0; row < count; ++row) {
            interleave(at(sequence_.x.views[0], positions[row]) + first_unit_, part_.projections + row * sums_stride());
        }
    }

    // A projection that was made elsewhere has one gate after the other.
    void interleave(const float* gates, float* projection) const {
        for (size_t gate = kUpdate; gate <= kCandidate; ++gate) {
            for (size_t unit = 0; unit < units_; unit += kLanes) {
                const float* from = gates + gate * cell_.hidden + unit;
                const Vector bias = load(input_columns(3 * unit / kLanes + gate).data);
                store(projection + 3 * unit + gate * kLanes, load_first(from, units_ - unit) + bias);
            }
        }
    }

    Row live_row(size_t live) const {
        const size_t offset = row_of(live) * states_.stride + first_unit_;
        return {projections_ + live * sums_stride(), part_.sums + live * sums_stride(), state(0) + offset,
                state(1) + offset, states_.reset + offset};
    }

    // `written` is where the phase will put its results.
    void multiply_columns(const float* factors, const float* written, size_t column, size_t gates,
                          size_t offset) const {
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
        // Weights that overflow a cache leave their last columns in it, so every other product goes backwards.
        cell_.recurrent.multiply({rows, live_count(), depth, 0, false, columns_from(cell_.recurrent, column),
                                  gates * blocks_, part_.sums + offset, sums_stride(), Alone, step_ % 2 == 1});
    }

    // Calls body(row, the block's first unit in the part, the activation's function) for each live row and block.
    template <typename Body>
    void for_each_block(Activation activation, Body body) const {
        with_function(activation, [=](auto function) {
            const size_t end = blocks_ * kLanes;
            for (size_t live = 0; live < live_count(); ++live) {
                const Row row = live_row(live);
                for (size_t unit = 0; unit < end; unit += kLanes) {
                    body(row, unit, function);
                }
            }
        });
    }

    void activate_all() const {
        for_each_block(cell_.variant.gate_activation, [](const Row& row, size_t unit, auto f) {
            float *z = row.sums + 3 * unit, *r = z + kLanes, *c = r + kLanes;
            store(c, f(row.input(kReset, unit) + load(r)) * load(c) + row.input(kCandidate, unit));
            store(z, f(row.input(kUpdate, unit) + load(z)));
        });
        apply_scores(3);
        for_each_block(cell_.variant.candidate_activation, [](const Row& row, size_t unit, auto g) {
            const float *z = row.sums + 3 * unit, *c = z + 2 * kLanes;
            row.blend(unit, load(z), g(load(c)));
        });
    }

    void activate_gates() const {
        for_each_block(cell_.variant.gate_activation, [](const Row& row, size_t unit, auto f) {
            float *z = row.sums + 2 * unit, *r = z + kLanes;
            store(row.reset_state + unit, f(row.input(kReset, unit) + load(r)) * load(row.state + unit));
            store(z, f(row.input(kUpdate, unit) + load(z)));
        });
        apply_scores(2);
    }

    void activate_candidate() const {
        const size_t offset = candidate_offset();
        for_each_block(cell_.variant.candidate_activation, [=](const Row& row, size_t unit, auto g) {
            const float *z = row.sums + 2 * unit, *c = row.sums + offset + unit;
            row.blend(unit, load(z), g(row.input(kCandidate, unit) + load(c)));
        });
    }

    // Turns an AUGRU's z, the first of each `gates` vectors of sums, into the share of the old state.
    void apply_scores(size_t gates) const {
        for (size_t live = 0; sequence_.score.data && live < live_count(); ++live) {
            const float score = *at(sequence_.score, {row_of(live), time_});
            for (size_t block = 0; block < blocks_; ++block) {
                float* z = live_row(live).sums + gates * block * kLanes;
                store(z, cell_.variant.scores_candidate ? 1.0f - score * load(z) : score * load(z));
            }
        }
    }

    // Holds the masked rows' states, and copies every row's to the result.
    void hand_out() const {
        for (size_t row = rows_.begin; row < rows_.end; ++row) {
            const size_t offset = row * states_.stride + first_unit_;
            if (!is_live({row, time_})) {
                __builtin_memcpy(state(1) + offset, state(0) + offset, blocks_ * sizeof(Vector));
            }
            if (sequence_.every_step.data) {
                copy(state(1) + offset, units_, at(sequence_.every_step, {row, time_}) + first_unit_);
            }
        }
    }

    // Copies, as a vector's store may alias anything that is behind a pointer.
    Part& part_;
    const PackedCell cell_;
    const Sequence sequence_;
    const States states_;
    const Range rows_;
    const size_t blocks_, first_unit_, units_;

    size_t step_, time_, live_count_;
    size_t live_rows_[Alone ? 1 : kMaxRows];
    const float* projections_;  // of the step's first live row
};

template <bool Alone>
void run_phases_with(Part& part, Range phases) {
    Stepper<Alone> stepper(part);
    for (size_t phase = phases.begin; phase < phases.end; ++phase) {
        stepper.run(phase);
    }
}

inline void run_phases(Part& part, Range phases) {
    part.sequence->batch == 1 ? run_phases_with<true>(part, phases) : run_phases_with<false>(part, phases);
}

}  // namespace
}  // namespace ov_gru::kernel
