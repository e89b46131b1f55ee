// All vector code. It is compiled once for each instruction set.

#include "kernel/instruction_set.hpp"

#include "kernel/dense.hpp"
#include "kernel/step.hpp"

namespace ov_gru::kernel {

const InstructionSet OV_GRU_INSTRUCTION_SET{kLanes, run_phases, run_dense};

}  // namespace ov_gru::kernel
