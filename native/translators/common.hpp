// What every translator needs: refusals, small constants and output names.

#pragma once

#include <openvino/frontend/tensorflow/node_context.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/shape_of.hpp>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace ov_gru {

using ov::frontend::NamedOutputVector;
using ov::frontend::tensorflow::NodeContext;
using Translator = ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed;
using Value = ov::Output<ov::Node>;

// By name, as the frontend's own stand-in operations have no public headers.
inline bool is(const Value& value, std::string_view type) {
    return value.get_node()->get_type_name() == type;
}

template <typename... Parts>
std::string refusal(const NodeContext& node, const Parts&... cause) {
    std::ostringstream text;
    ((text << node.get_op_type() << " '" << node.get_name() << "': ") << ... << cause);
    return text.str();
}

// The frontend reports the refusal only if the model's outputs depend on the node. OpenVINO's own exceptions would
// bury it under a source path and the text of the condition.
template <typename... Parts>
void require(const NodeContext& node, bool condition, const Parts&... cause) {
    if (!condition) {
        throw std::invalid_argument(refusal(node, cause...));
    }
}

inline void require_inputs(const NodeContext& node, size_t count) {
    require(node, node.get_input_size() == count, "expected ", count, " inputs, got ", node.get_input_size());
}

// The operand's shape, which has this rank from here on.
inline ov::PartialShape require_rank(const NodeContext& node, const char* name, const Value& operand, int64_t rank) {
    auto shape = operand.get_partial_shape();
    require(node, shape.merge_rank(rank), "expected ", name, " of rank ", rank, ", got shape ", shape);
    return shape;
}

template <typename Op, typename... Arguments>
Value make(Arguments&&... arguments) {
    return std::make_shared<Op>(std::forward<Arguments>(arguments)...)->output(0);
}

inline Value scalar(ov::element::Type type, double value) {
    return ov::op::v0::Constant::create(type, {}, {value});
}

inline Value integer(int64_t value) {
    return ov::op::v0::Constant::create(ov::element::i64, {}, {value});
}

inline Value integers(const std::vector<int64_t>& values) {
    return ov::op::v0::Constant::create(ov::element::i64, {values.size()}, values);
}

inline Value sizes_of(const Value& x, const std::vector<int64_t>& axes) {
    return make<ov::op::v8::Gather>(make<ov::op::v3::ShapeOf>(x), integers(axes), integer(0));
}

// Gives the outputs their TensorFlow tensor names.
inline NamedOutputVector as_outputs_of(const NodeContext& node, NamedOutputVector outputs) {
    for (size_t index = 0; index < outputs.size(); ++index) {
        outputs[index].port.add_names({node.get_name() + ":" + std::to_string(index)});
    }
    if (outputs.size() == 1) {
        outputs[0].port.add_names({node.get_name()});
    }
    return outputs;
}

}  // namespace ov_gru
