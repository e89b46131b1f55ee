// Which of a call's jobs run at the same time, and which of its stores share memory.

#pragma once

#include <vector>

#include "kernel/placement.hpp"

namespace ov_gru::kernel {

// Consecutive jobs. Unless they are alone, those from `second` on have a thread of their own.
struct Run {
    enum Kind {
        kAlone,
        kTwins,     // independent and of one size, as the two directions of a layer are
        kPipeline,  // all go forward in time, so the later work can follow the earlier a few steps behind
    };

    Kind kind;
    Range jobs;
    size_t threads;  // that it keeps busy
    size_t second = 0;
    bool runs_ahead = false;  // whether the first thread also does what it can ahead of job `second`
};

// Of all jobs, in the unit of layer.hpp.
size_t total_cost(const Placement& placement);
// Of one job, at one place along its outer axes.
size_t largest_cost(const Placement& placement);

void schedule(const Placement& placement, size_t threads, std::vector<Run>& runs);

// Gives each temporary store an offset, and returns the floats that all need together.
size_t allot_memory(const Placement& placement, const std::vector<Run>& runs, std::vector<size_t>& offsets);

}  // namespace ov_gru::kernel
