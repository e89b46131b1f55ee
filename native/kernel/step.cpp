// One step of the recurrence, given the input projection p = x·Wᵀ.
//
//     z, r = f(p + h·Rᵀ + b)
//     c    = g(p + r * (h·Rᵀ + b') + b)    reset after
//     c    = g(p + (r * h)·Rᵀ + b)         reset before
//     h'   = z * h + (1 - z) * c

#include "kernel/step.hpp"

#include "kernel/product.hpp"
#include "kernel/vectors.hpp"

namespace ov_gru::kernel {
namespace {

enum Gate : size_t { kUpdate, kReset, kCandidate };

class Step {
public:
    Step(const PackedCell& cell, const Sequence& sequence, const Workspace& workspace, const Part& part, size_t index)
        : cell_(cell),
          sequence_(sequence),
          workspace_(workspace),
          part_(part),
          index_(index),
          time_(cell.variant.reverse ? sequence.steps - 1 - index : index),
          blocks_(part.blocks.end - part.blocks.begin),
          first_unit_(part.blocks.begin * kLanes),
          projection_end_(sequence.projection + sequence.batch * sequence.steps * 3 * cell.hidden) {
        for (size_t row = part.rows.begin; row < part.rows.end; ++row) {
            if (is_live(row)) {
                live_rows_[live_count_++] = row;
            }
        }
    }

    void run_with_reset_after() const {
        multiply_live(state(0), 3 * part_.blocks.begin, 3 * blocks_, 0);
        const Activation f = cell_.variant.gate_activation, g = cell_.variant.candidate_activation;
        for (size_t live = 0; live < live_count_; ++live) {
            const Row row = live_row(live);
            const float* bias = cell_.candidate_bias + first_unit_;
            // Short loops let the processor overlap the long dependency chains of several blocks.
            for (size_t at = 0; at < blocks_ * kLanes; at += kLanes) {
                float* sums = row.sums + 3 * at;
                const Vector r = activate(f, row.input(kReset, at) + load(sums + kLanes));
                store(sums + kLanes, r * load(sums + 2 * kLanes) + (row.input(kCandidate, at) + load(bias + at)));
            }
            for (size_t at = 0; at < blocks_ * kLanes; at += kLanes) {
                const float* sums = row.sums + 3 * at;
                row.blend(at, activate(f, row.input(kUpdate, at) + load(sums)), activate(g, load(sums + kLanes)));
            }
        }
        finish();
    }

    void run_gates() const {
        multiply_live(state(0), 2 * part_.blocks.begin, 2 * blocks_, 0);
        const Activation f = cell_.variant.gate_activation;
        for (size_t live = 0; live < live_count_; ++live) {
            const Row row = live_row(live);
            for (size_t at = 0; at < blocks_ * kLanes; at += kLanes) {
                const Vector r = activate(f, row.input(kReset, at) + load(row.sums + 2 * at + kLanes));
                store(row.reset_state + at, r * load(row.state + at));
            }
        }
    }

    void run_candidate() const {
        multiply_live(workspace_.reset_state, 2 * cell_.blocks + part_.blocks.begin, blocks_, 2 * blocks_);
        const Activation f = cell_.variant.gate_activation, g = cell_.variant.candidate_activation;
        for (size_t live = 0; live < live_count_; ++live) {
            const Row row = live_row(live);
            const float* candidate_sums = row.sums + 2 * blocks_ * kLanes;
            for (size_t at = 0; at < blocks_ * kLanes; at += kLanes) {
                row.blend(at, activate(f, row.input(kUpdate, at) + load(row.sums + 2 * at)),
                          activate(g, row.input(kCandidate, at) + load(candidate_sums + at)));
            }
        }
        finish();
    }

private:
    // One row's data, from the part's first unit on.
    struct Row {
        const float* projection;
        const float* projection_end;
        size_t hidden;
        float* sums;
        const float* state;
        float* next_state;
        float* reset_state;

        // Lanes past the last unit get their neighbours' values. No product reads what becomes of them.
        Vector input(Gate gate, size_t at) const {
            return load_before(projection + gate * hidden + at, projection_end);
        }

        void blend(size_t at, Vector z, Vector c) const {
            store(next_state + at, z * load(state + at) + (1.0f - z) * c);
        }
    };

    size_t position(size_t row) const { return row * sequence_.steps + time_; }
    bool is_live(size_t row) const { return !sequence_.mask || sequence_.mask[position(row)]; }
    float* state(size_t steps_ahead) const { return workspace_.states[(index_ + steps_ahead) % 2]; }
    size_t sums_stride() const { return 3 * blocks_ * kLanes; }

    Row live_row(size_t live) const {
        const size_t row = live_rows_[live], offset = row * workspace_.stride + first_unit_;
        return {sequence_.projection + position(row) * 3 * cell_.hidden + first_unit_,
                projection_end_,
                cell_.hidden,
                part_.sums + live * sums_stride(),
                state(0) + offset,
                state(1) + offset,
                workspace_.reset_state + offset};
    }

    void multiply_live(const float* states, size_t first_column, size_t column_count, size_t first_sum) const {
        const float* rows[kMaxRows];
        for (size_t live = 0; live < live_count_; ++live) {
            rows[live] = states + live_rows_[live] * workspace_.stride;
        }
        multiply({rows, live_count_, cell_.hidden, cell_.columns + first_column * cell_.column_stride, column_count,
                  cell_.column_stride, part_.sums + first_sum * kLanes, sums_stride()},
                 index_ % 2);
    }

    // Holds the masked rows' states, and hands out all rows'.
    void finish() const {
        const size_t end_unit = part_.blocks.end == cell_.blocks ? cell_.hidden : part_.blocks.end * kLanes;
        const size_t bytes = (end_unit - first_unit_) * sizeof(float);
        for (size_t row = part_.rows.begin; row < part_.rows.end; ++row) {
            const size_t offset = row * workspace_.stride + first_unit_;
            if (!is_live(row)) {
                __builtin_memcpy(state(1) + offset, state(0) + offset, bytes);
            }
            __builtin_memcpy(sequence_.every_step + position(row) * cell_.hidden + first_unit_, state(1) + offset,
                             bytes);
        }
    }

    const PackedCell& cell_;
    const Sequence& sequence_;
    const Workspace& workspace_;
    const Part& part_;
    const size_t index_, time_, blocks_, first_unit_;
    const float* const projection_end_;
    size_t live_rows_[kMaxRows];
    size_t live_count_ = 0;
};

void run_phase(const PackedCell& cell, const Sequence& sequence, const Workspace& workspace, const Part& part,
               size_t phase) {
    const Step step(cell, sequence, workspace, part, cell.variant.reset_after ? phase : phase / 2);
    if (cell.variant.reset_after) {
        step.run_with_reset_after();
    } else if (phase % 2 == 0) {
        step.run_gates();
    } else {
        step.run_candidate();
    }
}

}  // namespace

const InstructionSet OV_GRU_INSTRUCTION_SET{kLanes, run_phase};

}  // namespace ov_gru::kernel
