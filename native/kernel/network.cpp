#include "kernel/network.hpp"

#include <algorithm>

namespace ov_gru::kernel {

Network::Network(Program program, const Pools& pools)
    : program_(std::move(program)), instruction_set_(choose_instruction_set()) {
    for (const Line& line : program_.lines()) {
        line.layer->prepare(pools, instruction_set_);
    }
    for (const Constant& constant : program_.constants()) {
        std::copy_n(constant.tensor.in(pools), constant.size, constants_.emplace_back().reserve(constant.size));
    }
}

}  // namespace ov_gru::kernel
