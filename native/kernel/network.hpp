// A program with its weights packed.

#pragma once

#include <vector>

#include "kernel/program.hpp"

namespace ov_gru::kernel {

// Any number of threads may call it at once, each through a Call of its own.
class Network {
public:
    Network(Program program, const Pools& pools);

    const Program& program() const { return program_; }
    float* constant(size_t index) const { return constants_[index].data(); }

private:
    const Program program_;
    const InstructionSet instruction_set_;
    std::vector<Buffer> constants_;
};

}  // namespace ov_gru::kernel
