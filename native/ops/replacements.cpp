// The IR reader asks a Core's extensions for each node before it asks OpenVINO's own operation sets. So an extension
// with the type of GRUSequence decides what each of them becomes. That must be one node with the same outputs.

#include <openvino/core/op_extension.hpp>
#include <openvino/op/gru_cell.hpp>
#include <openvino/op/gru_sequence.hpp>
#include <openvino/op/lstm_cell.hpp>
#include <openvino/op/lstm_sequence.hpp>
#include <openvino/op/rnn_cell.hpp>
#include <openvino/op/rnn_sequence.hpp>

#include "ops/gru_kernel.hpp"
#include "ops/registration.hpp"
#include "ops/standard_ports.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;

// The cuDNN translator's clip for real lengths, as saving may round it. Mirrors sequences/lengths.py.
constexpr float kIdleClip = 3.4e38f;

// All of the node's form, whether or not the kernel knows it.
template <typename Standard>
std::string cell_of(const Standard& node, std::string kind) {
    if constexpr (std::is_same_v<Standard, v3::GRUCell> || std::is_same_v<Standard, v5::GRUSequence>) {
        kind = gru_of(node.get_linear_before_reset() ? "after" : "before");
    }
    for (size_t index = 0; index < node.get_activations().size(); ++index) {
        const auto& name = node.get_activations()[index];  // OpenVINO's three take no alpha, as others from ONNX may
        const bool is_standard = name == "sigmoid" || name == "tanh" || name == "relu";
        kind += std::string(" ") + "fgs"[index % 3] + "=" + (is_standard ? name : "unspecified");
    }
    return node.get_clip() == 0 || node.get_clip() >= kIdleClip ? kind : kind + " clips_gates=yes";
}

// The kernel would round f64, and pack W, R and B anew for each call unless they are constant.
bool gains_by_the_kernel(const ov::Node& node) {
    const auto inputs = node.input_values();
    return node.get_output_element_type(0) != ov::element::f64 &&
           std::all_of(inputs.end() - 3, inputs.end(), [](const auto& weights) {
               return weights.get_partial_shape().is_static() && is_constant(weights);
           });
}

template <typename Standard, bool IsSequence>
class Replacement : public ov::OpExtension<Standard> {
public:
    explicit Replacement(const char* kind) : kind_(kind) {}

    ov::OutputVector create(const ov::OutputVector& inputs, ov::AttributeVisitor& visitor) const override {
        // As OpenVINO's reader does. Only a constructor sets up the activations.
        const auto read = ov::OpExtension<Standard>::create(inputs, visitor)[0].get_node_shared_ptr();
        const auto standard = std::static_pointer_cast<Standard>(read->clone_with_new_inputs(read->input_values()));
        try {
            return (gains_by_the_kernel(*standard) ? kernel_for(*standard) : standard)->outputs();
        } catch (const ov::NodeValidationFailure&) {  // the kernel is the judge of what it computes
            return standard->outputs();
        }
    }

private:
    std::shared_ptr<ov::Node> kernel_for(const Standard& node) const {
        if constexpr (IsSequence) {
            return kernel_for_sequence(cell_of(node, kind_), ov::as_string(node.get_direction()), node.input_values());
        } else {
            return kernel_for_cell(cell_of(node, kind_), node.input_values());
        }
    }

    const std::string kind_;
};

template <typename Cell, typename Sequence>
void add_family(std::vector<ov::Extension::Ptr>& extensions, const char* kind) {
    extensions.push_back(std::make_shared<Replacement<Cell, false>>(kind));
    extensions.push_back(std::make_shared<Replacement<Sequence, true>>(kind));
}

}  // namespace

std::vector<ov::Extension::Ptr> kernel_replacements() {
    std::vector<ov::Extension::Ptr> extensions;
    add_family<v3::GRUCell, v5::GRUSequence>(extensions, "gru");
    add_family<v4::LSTMCell, v5::LSTMSequence>(extensions, "lstm");
    add_family<v0::RNNCell, v5::RNNSequence>(extensions, "rnn");
    return extensions;
}

}  // namespace ov_gru
