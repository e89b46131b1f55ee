// Kernel nodes for the ports of OpenVINO's recurrent operations.

#pragma once

#include <openvino/core/node.hpp>
#include <string>

namespace ov_gru {

// `cell` is the start of a layer's statement: its kind, and the settings that give its form. W and R have static
// shapes.

// For X, the states, W, R and B.
std::shared_ptr<ov::Node> kernel_for_cell(const std::string& cell, const ov::OutputVector& inputs);

// For X, the states, the lengths, W, R and B.
std::shared_ptr<ov::Node> kernel_for_sequence(const std::string& cell, const std::string& direction,
                                              const ov::OutputVector& inputs);

// For a GRU whose b', if it has one, follows its other biases.
inline std::string gru_of(const std::string& reset, const std::string& biases = "w2") {
    return "gru reset=" + reset + (reset == "after" ? " Rb=" + biases : "");
}

}  // namespace ov_gru
