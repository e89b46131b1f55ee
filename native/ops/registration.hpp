// How OpenVINO comes to know the kernel's operations.

#pragma once

#include <openvino/core/extension.hpp>
#include <vector>

namespace ov_gru {

// Every version of every operation that saved IR may name, the earlier ones by their readers.
std::vector<ov::Extension::Ptr> kernel_operations();
std::vector<ov::Extension::Ptr> readers_of_earlier_versions();

// These put the kernel in place of OpenVINO's own recurrent operations as IR is read.
std::vector<ov::Extension::Ptr> kernel_replacements();

}  // namespace ov_gru
