#include "kernel/recurrence.hpp"

#include <algorithm>
#include <openvino/core/parallel.hpp>
#include <vector>

#include "kernel/lockstep.hpp"
#include "kernel/processor.hpp"

namespace ov_gru::kernel {
namespace {

constexpr size_t kCacheLine = 64 / sizeof(float);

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

Plan plan(const PackedCell& cell, const Sequence& sequence) {
    // In multiply-adds: what pays for waking a thread, and for meeting the others after each phase.
    constexpr size_t kWorthAThread = 500'000, kWorthASlice = 20'000;
    // With fewer rows than this, a thread waits for weights more than it computes.
    constexpr size_t kRowsPerThread = 4;

    const size_t row_work = 3 * cell.hidden * cell.hidden;
    const size_t threads =
        std::clamp<size_t>(sequence.batch * sequence.steps * row_work / kWorthAThread, 1, parallel_get_max_threads());
    const size_t most_slices = std::clamp<size_t>(row_work / kWorthASlice, 1, cell.blocks);
    size_t groups = std::max(sequence.batch / kRowsPerThread, divide_up(threads, most_slices));
    groups = std::min({groups, threads, sequence.batch});
    const size_t slices = std::min(threads / groups, most_slices);
    return {groups * divide_up(sequence.batch, groups * kMaxRows), slices};
}

}  // namespace

Recurrence::Recurrence(const Variant& variant, size_t hidden, const float* weights, const float* biases)
    : instruction_set_(choose_instruction_set()),
      cell_(lay_out(variant, hidden, instruction_set_.lanes)),
      packed_(columns_size(cell_) + cell_.blocks * instruction_set_.lanes) {
    pack(weights, biases);
}

void Recurrence::pack(const float* weights, const float* biases) {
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
        lane[0] = biases[row];
        if (is_candidate && reset_after) {
            candidate_bias[unit] = biases[row];
            lane[0] = biases[row + hidden];
        }
        for (size_t k = 0; k < hidden; ++k) {
            lane[(1 + k) * lanes] = weights[row * hidden + k];
        }
    }
    cell_.columns = columns;
    cell_.candidate_bias = candidate_bias;
}

void Recurrence::run(const Sequence& sequence, const InitialState& initial_state, float* final_state) const {
    if (sequence.batch == 0) {
        return;
    }
    const size_t stride = padded_stride(cell_.blocks * instruction_set_.lanes), size = sequence.batch * stride;
    const Buffer memory(3 * size);
    const Workspace workspace{stride, {memory.data(), memory.data() + size}, memory.data() + 2 * size};
    std::fill_n(memory.data(), 2 * size, 0.0f);
    for (size_t row = 0; row < sequence.batch; ++row) {
        std::copy_n(initial_state.values + row * initial_state.row_stride, cell_.hidden,
                    workspace.states[0] + row * stride);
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
        const Range rows = share(sequence.batch, group, dealt.groups);
        const auto run_phase = [&](size_t slice, size_t phase) {
            const Part part{rows, share(cell_.blocks, slice, dealt.slices),
                            sums.data() + (group * dealt.slices + slice) * sums_size};
            instruction_set_.run_phase(cell_, sequence, workspace, part, phase);
        };
        if (dealt.slices == 1) {
            const FlushingDenormals flushing;
            for (size_t phase = 0; phase < phases; ++phase) {
                run_phase(0, phase);
            }
            return;
        }
        Lockstep lockstep(dealt.slices, phases);
        ov::parallel_for(dealt.slices, [&](size_t slice) {
            const FlushingDenormals flushing;
            lockstep.work(slice, run_phase);
        });
    });
}

}  // namespace ov_gru::kernel
