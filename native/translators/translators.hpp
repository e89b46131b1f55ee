// Translators of single TensorFlow operations.
//
// All return named outputs: inside a TensorFlow function an output is addressed by name, as in `node:h:0`.

#pragma once

#include <openvino/frontend/tensorflow/node_context.hpp>

namespace ov_gru {

using ov::frontend::NamedOutputVector;
using ov::frontend::tensorflow::NodeContext;

NamedOutputVector translate_gru_block_cell(const NodeContext& node);

}  // namespace ov_gru
