// The vector code of layers, apart from their products. It is compiled once for each instruction set.

#include "kernel/dense.hpp"
#include "kernel/step.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {

extern const LayerCode layers{kLanes, run_phases, run_dense};

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
