#include "target.hpp"

const bool ov_gru::is_kernel_library = OV_GRU_KERNEL_LIBRARY;
