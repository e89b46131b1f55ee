// The two libraries differ in nothing else.

#pragma once

namespace ov_gru {

extern const bool is_kernel_library;

}  // namespace ov_gru
