// The libraries differ in nothing else.

#pragma once

#include <string_view>

namespace ov_gru {

// The target and the weight format that this library converts to, such as "kernel int8".
extern const std::string_view library;

}  // namespace ov_gru
