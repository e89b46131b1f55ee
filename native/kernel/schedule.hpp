// Which of a program's layers may run at the same time, as far as that is known before a call.

#pragma once

#include <vector>

#include "kernel/program.hpp"

namespace ov_gru::kernel {

// Consecutive layers. Unless they are alone, those from `second` on may have a thread of their own.
struct Run {
    enum Kind {
        kAlone,
        kTwins,     // independent and of one size, as the two directions of a layer are
        kPipeline,  // all go forward in time, so the later work can follow the earlier a few steps behind
    };

    Kind kind;
    Range layers;
    size_t second;
    bool runs_ahead;  // whether the first thread also does what it can ahead of layer `second`
    size_t cost;      // of all its layers
};

std::vector<Run> schedule(const Program& program);

}  // namespace ov_gru::kernel
