// The operations that earlier releases wrote, each read as a node of the current version.

#pragma once

#include <openvino/core/extension.hpp>
#include <vector>

namespace ov_gru {

std::vector<ov::Extension::Ptr> readers_of_earlier_versions();

}  // namespace ov_gru
