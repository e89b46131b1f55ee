#include "kernel/recurrence.hpp"

#include <algorithm>

#include "kernel/lockstep.hpp"
#include "kernel/schedule.hpp"
#include "kernel/threads.hpp"

namespace ov_gru::kernel {
namespace {

constexpr size_t kCandidate = 2;

// How the work is dealt out. Groups of rows are independent; the slices of one group's blocks run in lockstep.
// A team has a thread for each slice, and takes its groups one after the other.
struct Plan {
    size_t teams;
    size_t groups;
    size_t slices;
};

// A thread with fewer rows than this mostly waits for weights: the more there are, the farther from its core they lie.
size_t rows_worth_a_thread(size_t weight_bytes) {
    const size_t kilobytes = weight_bytes / 1024;
    return kilobytes <= 256 ? 1 : kilobytes <= 1024 ? 4 : 16;
}

Plan plan(const Layer& layer, size_t recurrent_bytes, size_t blocks, const Sequence& sequence, size_t threads) {
    constexpr size_t kWorthASlice = 22'000;  // the cost that pays for meeting the others after each phase

    threads = threads_for(sequence.batch * sequence.steps * cost_of(layer), threads);
    if (threads == 1) {
        return {1, divide_up(sequence.batch, kMaxRows), 1};
    }
    const size_t full_groups = std::max<size_t>(sequence.batch / rows_worth_a_thread(recurrent_bytes), 1);
    const size_t most_slices = std::clamp<size_t>(cost_of(layer) / kWorthASlice, 1, blocks);
    const size_t slices = std::min(divide_up(threads, full_groups), most_slices);
    const size_t teams = std::min(threads / slices, sequence.batch);
    return {teams, teams * divide_up(sequence.batch, teams * kMaxRows), slices};
}

size_t chunk_for(size_t rows) {
    size_t steps = 1;
    while (2 * steps * rows <= kMaxRows) {
        steps *= 2;
    }
    return steps;
}

// Whether each step is a blend of the state with values of at most 1 in size.
bool has_bounded_state(const Layer& layer) {
    const auto is_share = [](Activation f) { return f == Activation::kSigmoid || f == Activation::kHardSigmoid; };
    const Activation candidate = layer.variant.candidate_activation;
    return is_share(layer.variant.gate_activation) && (is_share(candidate) || candidate == Activation::kTanh) &&
           !layer.score;
}

}  // namespace

Recurrence::Recurrence(const InstructionSet& instruction_set, const Layer& layer, const Weights& weights)
    : instruction_set_(instruction_set), layer_(layer) {
    const Variant& variant = layer.variant;
    const size_t hidden = layer.units, width = layer.is_projected ? 0 : layer.width;
    const size_t lanes = instruction_set.lanes, blocks = divide_up(hidden, lanes);
    const auto interleaved = [](size_t gate, size_t block) { return 3 * block + gate; };
    const auto candidates_last = [=](size_t gate, size_t block) {
        return gate == kCandidate ? 2 * blocks + block : 2 * block + gate;
    };
    const auto input_bias = [&](size_t gate, size_t unit) { return weights.biases[gate * hidden + unit]; };
    const auto recurrent_bias = [&](size_t gate, size_t unit) {
        return gate == kCandidate && variant.reset_after ? weights.biases[3 * hidden + unit] : 0.0f;
    };
    const Matrix input{3, hidden, width, weights.input, weights.format, weights.scales, input_bias, interleaved};
    const float* scales = weights.scales && width > 0 ? weights.scales + 3 * hidden + width : weights.scales;
    Matrix recurrent{3, hidden, hidden, weights.recurrent, weights.format, scales, recurrent_bias, interleaved};
    recurrent.factors = has_bounded_state(layer) ? Matrix::kBoundedState : Matrix::kUnboundedState;
    if (!variant.reset_after) {
        recurrent.column = candidates_last;
    }
    input_ = PackedMatrix(input, instruction_set);
    recurrent_ = PackedMatrix(recurrent, instruction_set);
    cell_ = {variant, hidden, blocks, layer.is_projected, input_.columns(), recurrent_.columns()};
}

void Recurrence::project(Sources x, const View& projections) const {
    instruction_set_.run_dense({x, cell_.input, Activation::kLinear, projections}, {0, projections.steps});
}

View Recurrence::run(const Sequence& sequence, const View& start, size_t threads, Scratch& scratch) const {
    const size_t stride = padded_stride(cell_.blocks * instruction_set_.lanes), size = sequence.batch * stride;
    float* memory = scratch.states.reserve(3 * size);
    States states{stride, {memory, memory + size}, memory + 2 * size, !start.data};
    if (start.data == states.by_turns[1]) {
        std::swap(states.by_turns[0], states.by_turns[1]);
    } else if (start.data != memory) {
        std::fill_n(memory, size, 0.0f);
        for (size_t row = 0; start.data && row < sequence.batch; ++row) {
            std::copy_n(start.data + row * start.row_stride, cell_.hidden, memory + row * stride);
        }
    }
    if (sequence.batch > 0 && sequence.steps > 0) {
        run_steps(sequence, states, threads, scratch);
    }
    return {states.by_turns[sequence.steps % 2], 1, cell_.hidden, stride, 0};
}

void Recurrence::run_steps(const Sequence& sequence, const States& states, size_t threads, Scratch& scratch) const {
    const Plan dealt = plan(layer_, recurrent_bytes(), cell_.blocks, sequence, threads);
    const size_t phases = sequence.steps * (cell_.variant.reset_after ? 1 : 2);
    const size_t rows = divide_up(sequence.batch, dealt.groups), chunk = chunk_for(rows);
    const size_t row_size = 3 * divide_up(cell_.blocks, dealt.slices) * instruction_set_.lanes;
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
            return instruction_set_.run_phases(*parts, {0, phases});
        }
        const auto run = [&](size_t slice, size_t phase) {
            instruction_set_.run_phases(parts[slice], {phase, phase + 1});
        };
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
