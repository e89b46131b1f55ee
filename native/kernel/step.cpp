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

// One row's data, from a part's first unit on.
struct Row {
    const float* projection;
    const float* projection_end;
    size_t hidden;
    float* sums;
    const float* state;
    float* next_state;
    float* reset_state;

    // Lanes past the last unit get their neighbours' values. No product reads what becomes of them.
    Vector input(Gate gate, size_t at) const { return load_before(projection + gate * hidden + at, projection_end); }

    void blend(size_t at, Vector z, Vector c) const { store(next_state + at, z * load(state + at) + (1.0f - z) * c); }
};

// One product and the activations that follow it, for one part.
class Phase {
public:
    Phase(const Part& part, size_t phase)
        : part_(part),
          cell_(*part.cell),
          sequence_(*part.sequence),
          workspace_(*part.workspace),
          kind_(cell_.variant.reset_after ? kWholeStep
                : phase % 2 == 0          ? kGatesOnly
                                          : kCandidateOnly),
          step_(kind_ == kWholeStep ? phase : phase / 2),
          time_(cell_.variant.reverse ? sequence_.steps - 1 - step_ : step_),
          blocks_(part.blocks.end - part.blocks.begin),
          units_{part.blocks.begin * kLanes,
                 part.blocks.end == cell_.blocks ? cell_.hidden : part.blocks.end * kLanes} {
        const float* factors = kind_ == kCandidateOnly ? workspace_.reset_state : state(0);
        for (size_t row = part.rows.begin; row < part.rows.end; ++row) {
            if (is_live(row)) {
                live_rows_[live_count_] = row;
                factors_[live_count_++] = factors + row * workspace_.stride;
            }
        }
    }

    void run() const {
        if (blocks_ != cell_.blocks) {
            prefetch_shared();
        }
        multiply_columns();
        switch (kind_) {
            case kWholeStep:
                return activate_all();
            case kGatesOnly:
                return activate_gates();
            case kCandidateOnly:
                return activate_candidate();
        }
    }

private:
    enum Kind { kWholeStep, kGatesOnly, kCandidateOnly };

    size_t unit_count() const { return units_.end - units_.begin; }
    size_t position(size_t row) const { return row * sequence_.steps + time_; }
    bool is_live(size_t row) const { return !sequence_.mask || sequence_.mask[position(row)]; }
    float* state(size_t steps_ahead) const { return workspace_.states[(step_ + steps_ahead) % 2]; }
    float* result(size_t row) const { return sequence_.every_step + position(row) * cell_.hidden + units_.begin; }
    size_t sums_stride() const { return 3 * blocks_ * kLanes; }
    size_t candidate_offset() const { return 2 * blocks_ * kLanes; }  // in a row of sums, where the reset comes before

    Row live_row(size_t live) const {
        const size_t row = live_rows_[live], offset = row * workspace_.stride + units_.begin;
        return {sequence_.projection + position(row) * 3 * cell_.hidden + units_.begin,
                sequence_.projection + sequence_.batch * sequence_.steps * 3 * cell_.hidden,
                cell_.hidden,
                part_.sums + live * sums_stride(),
                state(0) + offset,
                state(1) + offset,
                workspace_.reset_state + offset};
    }

    // What other cores touched last is slow to come, so ask for all of it at once.
    [[gnu::always_inline]] void prefetch_shared() const {
        for (size_t live = 0; live < live_count_; ++live) {
            const Row row = live_row(live);
            prefetch(factors_[live], cell_.hidden);
            for (size_t gate = kUpdate; gate <= kCandidate && kind_ != kCandidateOnly; ++gate) {
                prefetch(row.projection + gate * cell_.hidden, unit_count());
            }
            if (kind_ == kGatesOnly) {
                prefetch<true>(row.reset_state, unit_count());
            } else {
                prefetch<true>(row.next_state, unit_count());
                prefetch<true>(result(live_rows_[live]), unit_count());
            }
        }
    }

    void multiply_columns() const {
        const size_t gates = kind_ == kWholeStep ? 3 : kind_ == kGatesOnly ? 2 : 1;
        const size_t column = gates * part_.blocks.begin + (kind_ == kCandidateOnly ? 2 * cell_.blocks : 0);
        float* sums = part_.sums + (kind_ == kCandidateOnly ? candidate_offset() : 0);
        multiply({factors_, live_count_, cell_.hidden, cell_.columns + column * cell_.column_stride, gates * blocks_,
                  cell_.column_stride, sums, sums_stride()},
                 step_ % 2);
    }

    // Calls body(row, the block's offset in the part, the activation's function) for each live row and block.
    template <typename Body>
    void for_each_block(Activation activation, Body body) const {
        with_function(activation, [=](auto function) {
            const size_t end = blocks_ * kLanes;
            for (size_t live = 0; live < live_count_; ++live) {
                const Row row = live_row(live);
                for (size_t at = 0; at < end; at += kLanes) {
                    body(row, at, function);
                }
            }
        });
    }

    void activate_all() const {
        const float* bias = cell_.candidate_bias + units_.begin;
        for_each_block(cell_.variant.gate_activation, [=](const Row& row, size_t at, auto f) {
            float *z = row.sums + 3 * at, *r = z + kLanes, *c = r + kLanes;
            store(c, f(row.input(kReset, at) + load(r)) * load(c) + (row.input(kCandidate, at) + load(bias + at)));
            store(z, f(row.input(kUpdate, at) + load(z)));
        });
        for_each_block(cell_.variant.candidate_activation, [](const Row& row, size_t at, auto g) {
            const float *z = row.sums + 3 * at, *c = z + 2 * kLanes;
            row.blend(at, load(z), g(load(c)));
        });
        hand_out();
    }

    void activate_gates() const {
        for_each_block(cell_.variant.gate_activation, [](const Row& row, size_t at, auto f) {
            float *z = row.sums + 2 * at, *r = z + kLanes;
            store(row.reset_state + at, f(row.input(kReset, at) + load(r)) * load(row.state + at));
            store(z, f(row.input(kUpdate, at) + load(z)));
        });
    }

    void activate_candidate() const {
        const size_t offset = candidate_offset();
        for_each_block(cell_.variant.candidate_activation, [=](const Row& row, size_t at, auto g) {
            const float *z = row.sums + 2 * at, *c = row.sums + offset + at;
            row.blend(at, load(z), g(row.input(kCandidate, at) + load(c)));
        });
        hand_out();
    }

    // Holds the masked rows' states, and copies every row's to the result.
    void hand_out() const {
        const size_t bytes = unit_count() * sizeof(float);
        for (size_t row = part_.rows.begin; row < part_.rows.end; ++row) {
            const size_t offset = row * workspace_.stride + units_.begin;
            if (!is_live(row)) {
                __builtin_memcpy(state(1) + offset, state(0) + offset, bytes);
            }
            __builtin_memcpy(result(row), state(1) + offset, bytes);
        }
    }

    const Part& part_;
    const PackedCell& cell_;
    const Sequence& sequence_;
    const Workspace& workspace_;
    const Kind kind_;
    const size_t step_, time_, blocks_;
    const Range units_;
    size_t live_count_ = 0;
    size_t live_rows_[kMaxRows];
    const float* factors_[kMaxRows];  // of the product: each live row's h, or its r * h
};

void run_phase(const Part& part, size_t phase) {
    Phase(part, phase).run();
}

}  // namespace

const InstructionSet OV_GRU_INSTRUCTION_SET{kLanes, run_phase};

}  // namespace ov_gru::kernel
