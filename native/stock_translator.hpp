// OpenVINO's own translators, for those of ours that only add to one.

#pragma once

#include <openvino/frontend/tensorflow/node_context.hpp>

namespace ov_gru {

ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed stock_translator(const std::string& op_type);

}  // namespace ov_gru
