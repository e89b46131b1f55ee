#include "kernel/recurrence.hpp"

#include <algorithm>

#include "kernel/layers/dense.hpp"
#include "kernel/lockstep.hpp"

namespace ov_gru::kernel {
namespace {

// A thread with fewer rows than this mostly waits for weights: the more there are, the farther from its core they lie.
size_t rows_worth_a_thread(size_t weight_bytes) {
    const size_t kilobytes = weight_bytes / 1024;
    return kilobytes <= 256 ? 1 : kilobytes <= 1024 ? 4 : 16;
}

size_t chunk_for(size_t rows) {
    size_t steps = 1;
    while (2 * steps * rows <= kMaxRows) {
        steps *= 2;
    }
    return steps;
}

}  // namespace

bool is_bounded(Activation activation) {
    return activation == Activation::kSigmoid || activation == Activation::kHardSigmoid ||
           activation == Activation::kTanh || activation == Activation::kSoftsign;
}

// How the work is dealt out. Groups of rows are independent; the slices of one group's blocks run in lockstep.
// A team has a thread for each slice, and takes its groups one after the other.
struct Recurrence::Dealing {
    size_t teams;
    size_t groups;
    size_t slices;
};

struct alignas(kApart) Recurrence::Scratch {
    Buffer states;
    Buffer sums;
    std::vector<Part> parts;
};

Recurrence::Recurrence(Statement& statement, CellShape shape) : shape_(shape) {
    const size_t hidden = cell_.hidden = statement.units();
    cell_.reverse = statement.choice<bool>("direction", {{"forward", false}, {"reverse", true}});
    cell_.is_projected = statement.says("W", "none");
    require(!cell_.is_projected || (statement.source_count() == 1 && statement.width() == shape.gates * hidden),
            "one source with a value for each gate and unit");
    input_ = cell_.is_projected ? Matrix{shape.gates, hidden, 0}
                                : statement.matrix("W", shape.gates, hidden, statement.width());
    recurrent_ = statement.matrix("R", shape.gates, hidden, hidden);
    biases_ = statement.tensor("B", shape.gates * hidden);
    const Shape x = statement.shape(), state{x.front(), statement.number(hidden)};
    require(x.size() == 3 || (x.size() == 2 && !statement.has("mask")), "sources with steps, or rows and no mask");
    mask_ = statement.operand("mask", {x[0], x[1]});
    const Shape every_step = statement.shape_with(hidden);
    states_.push_back(
        {statement.operand("start", state), statement.gives("y", every_step), statement.gives("h", state)});
    if (shape.states > 1) {
        states_.push_back(
            {statement.operand("start_c", state), statement.gives("cs", every_step), statement.gives("c", state)});
    }
}

Cost Recurrence::cost(const View* views) const {
    constexpr size_t kActivations = 4'000;  // a step waits for them, however few its units are
    const size_t projection = projection_cost(input_, positions_of(*views));
    return {projection + recurrent_.size() + kActivations, projection};
}

void Recurrence::pack_gates(const Pools& pools, bool h_is_bounded, std::optional<Tensor> recurrent_bias) {
    const Use of_state{recurrent_bias ? recurrent_bias->in(pools) : nullptr,
                       (shape_.gates - bool(recurrent_bias)) * cell_.hidden, shape_.first_gates,
                       h_is_bounded ? Use::kBoundedState : Use::kUnboundedState};
    packed_input_ = PackedMatrix(input_, {biases_.in(pools)}, pools, *instruction_set_);
    packed_recurrent_ = PackedMatrix(recurrent_, of_state, pools, *instruction_set_);
    cell_.blocks = divide_up(cell_.hidden, instruction_set_->lanes);
    cell_.input = packed_input_.columns(), cell_.recurrent = packed_recurrent_.columns();
}

void Recurrence::run_ahead(Sources x, const View& projections) const {
    instruction_set_->run(DenseJob{x, cell_.input, projections, {0, shape_.gates * cell_.blocks}},
                          {0, projections.steps});
}

Recurrence::Dealing Recurrence::deal(const View& x, size_t threads) const {
    constexpr size_t kWorthASlice = 22'000;  // the cost that pays for meeting the others after each phase

    const size_t cost = this->cost(&x).total;
    threads = threads_for(positions_of(x) * cost, threads);
    if (threads == 1) {
        return {1, divide_up(x.rows, kMaxRows), 1};
    }
    const size_t full_groups = std::max<size_t>(x.rows / rows_worth_a_thread(bytes_per_step()), 1);
    const size_t most_slices = std::clamp<size_t>(cost / kWorthASlice, 1, cell_.blocks);
    const size_t slices = std::min(divide_up(threads, full_groups), most_slices);
    const size_t teams = std::min(threads / slices, x.rows);
    return {teams, teams * divide_up(x.rows, teams * kMaxRows), slices};
}

size_t Recurrence::threads_used(const View* views, size_t threads) const {
    const Dealing dealt = deal(views[0], threads);
    return dealt.teams * dealt.slices;
}

// The states stay in the scratch from one task of a call to the next.
void Recurrence::run(const Task& task) const {
    auto& scratch = task.scratch<Scratch>();
    const size_t batch = task.views[0].rows, steps = task.views[0].steps;
    const size_t stride = padded_stride(cell_.blocks * instruction_set_->lanes), size = batch * stride;
    float* memory = scratch.states.reserve(3 * size);
    const auto h_before = [=](size_t step) { return memory + step % 2 * size; };
    const auto state_before = [&](size_t step, size_t state) {
        return View{state == 0 ? h_before(step) : memory + 2 * size, batch, 1, cell_.hidden, ptrdiff_t(stride), 0, 1};
    };
    const auto [begin, end] = task.steps;
    const States states{
        stride, {h_before(begin), h_before(begin + 1)}, memory + 2 * size, begin == 0 && !states_[0].start};

    const View& flags = mask_ ? task.views[*mask_] : kNoView;
    const auto every_step = [&](size_t state) {
        return steps_of(state < shape_.states ? task.views[states_[state].every_step] : kNoView, task.steps);
    };
    const Sequence sequence{batch,
                            end - begin,
                            task.x,
                            steps_of({flags.data, batch, steps, 1, flags.row_stride, 1, 1}, task.steps),
                            task.at_steps(per_step_),
                            {every_step(0), every_step(1)},
                            task.ahead};
    for (size_t state = 0; state < shape_.states && begin == 0; ++state) {
        const auto start = states_[state].start;
        if (!start || cell_.hidden < cell_.blocks * instruction_set_->lanes) {
            std::fill_n(state_before(0, state).data, size, 0.0f);
        }
        if (start) {
            copy(task.views[*start], state_before(0, state));
        }
    }
    if (sequence.batch > 0 && sequence.steps > 0) {
        run_steps(sequence, states, task.threads, scratch);
    }
    for (size_t state = 0; state < shape_.states && end == steps; ++state) {
        copy(state_before(end, state), task.views[states_[state].final]);
    }
}

void Recurrence::run_steps(const Sequence& sequence, const States& states, size_t threads, Scratch& scratch) const {
    const Dealing dealt = deal(sequence.x.views[0], threads);
    const size_t phases = sequence.steps * shape_.phases();
    const size_t rows = divide_up(sequence.batch, dealt.groups), chunk = chunk_for(rows);
    const size_t row_size = shape_.gates * divide_up(cell_.blocks, dealt.slices) * instruction_set_->lanes;
    const size_t sums_size = padded_stride(rows * row_size);
    const size_t part_size = sums_size + padded_stride(std::min(chunk, sequence.steps) * rows * row_size);
    float* memory = scratch.sums.reserve(dealt.teams * dealt.slices * part_size);
    scratch.parts.resize(dealt.teams * dealt.slices);

    const auto run_group = [&](size_t team, size_t group) {
        Part* parts = &scratch.parts[team * dealt.slices];
        for (size_t slice = 0; slice < dealt.slices; ++slice) {
            float* sums = memory + (team * dealt.slices + slice) * part_size;
            const Range own_rows = share(sequence.batch, group, dealt.groups);
            const Range blocks = share(cell_.blocks, slice, dealt.slices);
            parts[slice] = {&cell_, &sequence, &states, own_rows, blocks, chunk, sums + sums_size, sums, {}};
        }
        if (dealt.slices == 1) {
            return run_phases(*parts, {0, phases});
        }
        const auto run = [&](size_t slice, size_t phase) { run_phases(parts[slice], {phase, phase + 1}); };
        Lockstep lockstep(run, dealt.slices, phases);
        in_parallel(dealt.slices, [&](size_t slice) { lockstep.join(slice); });
    };
    in_parallel(dealt.teams, [&](size_t team) {
        for (size_t group = team; group < dealt.groups; group += dealt.teams) {
            run_group(team, group);
        }
    });
}

}  // namespace ov_gru::kernel
