// Reads the attributes of a GRUKernel that runs a program. docs/operations.md gives their grammar.

#pragma once

#include <string>
#include <tuple>

#include "kernel/program.hpp"

namespace ov_gru {

struct ProgramText {
    std::string inputs, layers, outputs;

    bool operator==(const ProgramText& other) const {
        return std::tie(inputs, layers, outputs) == std::tie(other.inputs, other.layers, other.outputs);
    }
};

// Throws std::invalid_argument.
kernel::Program parse_program(const ProgramText& text);

}  // namespace ov_gru
