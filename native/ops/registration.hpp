// How OpenVINO comes to know the kernel's operations.

#pragma once

#include <openvino/core/extension.hpp>
#include <vector>

namespace ov_gru {

// Those that are written, and a reader for each earlier version that saved IR may name.
std::vector<ov::Extension::Ptr> kernel_operations();

// These put the kernel in place of OpenVINO's own recurrent operations as IR is read.
std::vector<ov::Extension::Ptr> kernel_replacements();

}  // namespace ov_gru
