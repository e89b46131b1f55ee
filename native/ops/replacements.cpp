// The IR reader asks a Core's extensions for each node before it asks OpenVINO's own operation sets. So an extension
// with the type of GRUSequence decides what each of them becomes. That must be one node with the same outputs.

#include <openvino/core/op_extension.hpp>
#include <openvino/op/gru_cell.hpp>
#include <openvino/op/gru_sequence.hpp>

#include "ops/gru_kernel_2.hpp"
#include "ops/registration.hpp"
#include "ops/sequence_kernel.hpp"

namespace ov_gru {
namespace {

using ov::op::v3::GRUCell;
using ov::op::v5::GRUSequence;

// The cuDNN translator's clip for real lengths, as saving may round it. Mirrors sequences/lengths.py.
constexpr float kIdleClip = 3.4e38f;

// W, R and B are the last three inputs of both operations.
bool is_computable(const ov::op::util::RNNCellBase& node) {
    const auto& activations = node.get_activations();
    const auto is_known = [](const std::string& name) { return name == "sigmoid" || name == "tanh" || name == "relu"; };
    const auto is_fixed = [](const ov::Output<ov::Node>& weights) {
        return weights.get_partial_shape().is_static() && ov::shape_size(weights.get_shape()) > 0 &&
               is_constant(weights);
    };
    const auto inputs = node.input_values();
    const auto& type = node.get_output_element_type(0);
    return (node.get_clip() == 0 || node.get_clip() >= kIdleClip) && activations.size() == 2 &&
           std::all_of(activations.begin(), activations.end(), is_known) &&
           (type == ov::element::f32 || type == ov::element::f16 || type == ov::element::bf16) &&
           std::all_of(inputs.end() - 3, inputs.end(), is_fixed);
}

std::string reset_of(bool linear_before_reset) {
    return linear_before_reset ? "after" : "before";
}

std::shared_ptr<ov::Node> kernel_for(const GRUSequence& node) {
    const auto& lengths = node.get_input_element_type(2);
    if (lengths != ov::element::i32 && lengths != ov::element::i64) {
        return nullptr;
    }
    return std::make_shared<v2::GRUSequenceKernel>(
        node.input_values(),
        VariantText{node.get_activations()[0], node.get_activations()[1], reset_of(node.get_linear_before_reset()),
                    ov::as_string(node.get_direction())});
}

std::shared_ptr<ov::Node> kernel_for(const GRUCell& node) {
    const auto inputs = node.input_values();
    const auto width = std::to_string(inputs[2].get_shape()[1]), units = std::to_string(inputs[3].get_shape()[1]);
    const auto layer = "gru from=x0 start=x1 units=" + units + " f=" + node.get_activations()[0] +
                       " g=" + node.get_activations()[1] + " reset=" + reset_of(node.get_linear_before_reset()) +
                       " direction=forward";
    return std::make_shared<v2::GRUKernel>(ov::OutputVector{inputs[2], inputs[3], inputs[4], inputs[0], inputs[1]},
                                           ProgramText{"rows:" + width + " rows:" + units, layer, "h0"});
}

template <typename Standard>
class Replacement : public ov::OpExtension<Standard> {
public:
    ov::OutputVector create(const ov::OutputVector& inputs, ov::AttributeVisitor& visitor) const override {
        // As OpenVINO's reader does. Only a constructor sets up the activations.
        const auto read = ov::OpExtension<Standard>::create(inputs, visitor)[0].get_node_shared_ptr();
        const auto standard = std::static_pointer_cast<Standard>(read->clone_with_new_inputs(read->input_values()));
        const auto kernel = is_computable(*standard) ? kernel_for(*standard) : nullptr;
        return kernel ? kernel->outputs() : standard->outputs();
    }
};

}  // namespace

std::vector<ov::Extension::Ptr> kernel_replacements() {
    return {std::make_shared<Replacement<GRUSequence>>(), std::make_shared<Replacement<GRUCell>>()};
}

}  // namespace ov_gru
