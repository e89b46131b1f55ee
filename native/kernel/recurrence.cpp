#include "kernel/recurrence.hpp"

#include <algorithm>
#include <openvino/core/parallel.hpp>
#include <vector>

#include "kernel/lockstep.hpp"
#include "kernel/processor.hpp"

namespace ov_gru::kernel {
namespace {

size_t divide_up(size_t total, size_t size) {
    return (total + size - 1) / size;
}

// An odd number of cache lines, so that rows do not compete for the same sets of the cache.
size_t padded_stride(size_t floats) {
    return (divide_up(floats, kCacheLine) | 1) * kCacheLine;
}

Range share(size_t total, size_t index, size_t count) {
    return {total * index / count, total * (index + 1) / count};
}

PackedCell lay_out(const Variant& variant, size_t hidden, size_t lanes) {
    return {variant, hidden, divide_up(hidden, lanes), padded_stride((1 + hidden) * lanes), nullptr, nullptr};
}

size_t columns_size(const PackedCell& cell) {
    return 3 * cell.blocks * cell.column_stride;
}

// How the work is dealt out. Groups of rows are independent; the slices of one group's blocks run in lockstep.
struct Plan {
    size_t groups;
    size_t slices;
};

// A thread with fewer rows than this mostly waits for weights: the more there are, the farther from its core they lie.
size_t rows_worth_a_thread(size_t weights) {
    const size_t kilobytes = weights * sizeof(float) / 1024;
    return kilobytes <= 256 ? 1 : kilobytes <= 1024 ? 4 : 16;
}

Plan plan(const PackedCell& cell, const Sequence& sequence) {
    // In multiply-adds: what pays for handing work to a thread, and for meeting the others after each phase.
    constexpr size_t kWorthAThread = 150'000, kWorthASlice = 20'000;

    const size_t weights = 3 * cell.hidden * cell.hidden;
    const size_t threads =
        std::clamp<size_t>(sequence.batch * sequence.steps * weights / kWorthAThread, 1, parallel_get_max_threads());
    const size_t full_groups = std::max<size_t>(sequence.batch / rows_worth_a_thread(weights), 1);
    const size_t most_slices = std::clamp<size_t>(weights / kWorthASlice, 1, cell.blocks);
    const size_t slices = std::min(divide_up(threads, full_groups), most_slices);
    const size_t groups = std::min(threads / slices, sequence.batch);
    return {groups * divide_up(sequence.batch, groups * kMaxRows), slices};
}

void run_whole(const InstructionSet& instruction_set, const Part& part, size_t phases) {
    const FlushingDenormals flushing;
    for (size_t phase = 0; phase < phases; ++phase) {
        instruction_set.run_phase(part, phase);
    }
}

void run_sliced(const InstructionSet& instruction_set, const std::vector<Part>& slices, size_t phases) {
    const auto run = [&](size_t slice, size_t phase) { instruction_set.run_phase(slices[slice], phase); };
    Lockstep lockstep(run, slices.size(), phases);
    ov::parallel_for(slices.size(), [&](size_t slice) {
        const FlushingDenormals flushing;
        lockstep.join(slice);
    });
}

}  // namespace

Recurrence::Recurrence(const Variant& variant, size_t hidden, const float* weights)
    : instruction_set_(choose_instruction_set()),
      cell_(lay_out(variant, hidden, instruction_set_.lanes)),
      packed_(columns_size(cell_) + cell_.blocks * instruction_set_.lanes) {
    pack(weights);
}

void Recurrence::pack(const float* weights) {
    const size_t hidden = cell_.hidden, lanes = instruction_set_.lanes;
    const bool reset_after = cell_.variant.reset_after;
    float* columns = packed_.data();
    float* candidate_bias = columns + columns_size(cell_);
    std::fill(columns, candidate_bias + cell_.blocks * lanes, 0.0f);
    for (size_t row = 0; row < 3 * hidden; ++row) {
        const size_t gate = row / hidden, unit = row % hidden, block = unit / lanes;
        const bool is_candidate = gate == 2;
        const size_t column = reset_after    ? 3 * block + gate
                              : is_candidate ? 2 * cell_.blocks + block
                                             : 2 * block + gate;
        float* lane = columns + column * cell_.column_stride + unit % lanes;
        const float* source = weights + row * (hidden + 2);
        const float input_bias = source[hidden], recurrent_bias = source[hidden + 1];
        if (is_candidate && reset_after) {
            lane[0] = recurrent_bias;
            candidate_bias[unit] = input_bias;
        } else {
            lane[0] = input_bias + recurrent_bias;
        }
        for (size_t k = 0; k < hidden; ++k) {
            lane[(1 + k) * lanes] = source[k];
        }
    }
    cell_.columns = columns;
    cell_.candidate_bias = candidate_bias;
}

void Recurrence::run(const Sequence& sequence, const float* initial_state, float* final_state) const {
    if (sequence.batch == 0) {
        return;
    }
    const size_t stride = padded_stride(cell_.blocks * instruction_set_.lanes), size = sequence.batch * stride;
    const Buffer memory(3 * size);
    const Workspace workspace{stride, {memory.data(), memory.data() + size}, memory.data() + 2 * size};
    std::fill_n(memory.data(), 2 * size, 0.0f);
    for (size_t row = 0; initial_state && row < sequence.batch; ++row) {
        std::copy_n(initial_state + row * cell_.hidden, cell_.hidden, workspace.states[0] + row * stride);
    }
    run_steps(sequence, workspace);
    for (size_t row = 0; row < sequence.batch; ++row) {
        std::copy_n(workspace.states[sequence.steps % 2] + row * stride, cell_.hidden,
                    final_state + row * cell_.hidden);
    }
}

void Recurrence::run_steps(const Sequence& sequence, const Workspace& workspace) const {
    const Plan dealt = plan(cell_, sequence);
    const size_t phases = sequence.steps * (cell_.variant.reset_after ? 1 : 2);
    const size_t sums_size = padded_stride(3 * divide_up(sequence.batch, dealt.groups) *
                                           divide_up(cell_.blocks, dealt.slices) * instruction_set_.lanes);
    const Buffer sums(dealt.groups * dealt.slices * sums_size);
    ov::parallel_for(dealt.groups, [&](size_t group) {
        const auto part = [&](size_t slice) {
            return Part{&cell_,
                        &sequence,
                        &workspace,
                        share(sequence.batch, group, dealt.groups),
                        share(cell_.blocks, slice, dealt.slices),
                        sums.data() + (group * dealt.slices + slice) * sums_size};
        };
        if (dealt.slices == 1) {
            return run_whole(instruction_set_, part(0), phases);
        }
        std::vector<Part> slices;
        for (size_t slice = 0; slice < dealt.slices; ++slice) {
            slices.push_back(part(slice));
        }
        run_sliced(instruction_set_, slices, phases);
    });
}

}  // namespace ov_gru::kernel
