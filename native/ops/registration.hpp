// How OpenVINO comes to know the kernel's operations.

#pragma once

#include <openvino/core/extension.hpp>
#include <vector>

namespace ov_gru {

// Every version of every operation that saved IR may name.
std::vector<ov::Extension::Ptr> kernel_operations();

// These put the kernel in place of OpenVINO's own GRU operations as IR is read.
std::vector<ov::Extension::Ptr> kernel_replacements();

}  // namespace ov_gru
