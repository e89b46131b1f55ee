// The inputs of CudnnRNN, and the sizes of the network, which no attribute holds.

#pragma once

#include <optional>

#include "translators/cudnn/sequence.hpp"

namespace ov_gru::cudnn {

// As TensorFlow lays them out.
struct Operands {
    Value x;
    State initial;
    Value params;
    std::optional<Value> lengths;
    bool time_major;

    int64_t time_axis() const { return time_major ? 0 : 1; }  // also the state's axis of layers
    int64_t batch_axis() const { return time_major ? 1 : 0; }
};

Operands read_operands(const NodeContext& node, const Kind& kind);

// Reads the sizes from the operands' shapes. OpenVINO loses some that TensorFlow knew, as after a loop or a reshape
// with -1, and the buffer's size makes up for one of those. A size that a fed tensor leaves open is refused.
Layout read_layout(const NodeContext& node, const Kind& kind, const Operands& in);

// Puts the layout's sizes into the shapes that lack them, which also has them checked at run time.
Operands with_known_sizes(Operands in, const Layout& layout);

}  // namespace ov_gru::cudnn
