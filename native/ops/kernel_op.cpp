#include "ops/kernel_op.hpp"

#include <algorithm>
#include <openvino/op/convert.hpp>
#include <openvino/op/multinomial.hpp>
#include <openvino/op/random_uniform.hpp>
#include <openvino/op/util/multi_subgraph_base.hpp>
#include <openvino/op/util/op_types.hpp>
#include <openvino/op/util/variable_extension.hpp>
#include <unordered_set>

namespace ov_gru {
namespace {

bool is_f32_or_whole(const ov::Tensor& tensor) {
    const auto& type = tensor.get_element_type();
    return type == ov::element::f32 || !type.is_real();
}

ov::Tensor converted(const ov::Tensor& from, ov::Tensor to) {
    to.set_shape(from.get_shape());
    ov::TensorVector outputs{to};
    OPENVINO_ASSERT(ov::op::v0::Convert().evaluate(outputs, {from}), "GRUKernel cannot convert ",
                    from.get_element_type(), " to ", to.get_element_type());
    return to;
}

ov::Tensor empty_f32() {
    return ov::Tensor(ov::element::f32, {0});
}

ov::Tensor as_f32(const ov::Tensor& tensor) {
    return tensor.get_element_type() == ov::element::f32 ? tensor : converted(tensor, empty_f32());
}

}  // namespace

bool is_constant(const ov::Output<ov::Node>& value) {
    std::vector<const ov::Node*> pending{value.get_node()};
    std::unordered_set<const ov::Node*> seen;
    while (!pending.empty()) {
        const ov::Node* node = pending.back();
        pending.pop_back();
        if (ov::op::util::is_constant(node) || !seen.insert(node).second) {
            continue;
        }
        if (node->get_input_size() == 0 || dynamic_cast<const ov::op::util::VariableExtension*>(node) ||
            ov::is_type_any_of<ov::op::util::MultiSubGraphOp, ov::op::v8::RandomUniform, ov::op::v13::Multinomial>(
                node)) {
            return false;
        }
        for (size_t port = 0; port < node->get_input_size(); ++port) {
            pending.push_back(node->get_input_node_ptr(port));
        }
    }
    return true;
}

bool KernelOp::evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    OPENVINO_ASSERT(inputs.size() == get_input_size() && outputs.size() == get_output_size());
    const auto weights = weight_ports();
    if (std::all_of(inputs.begin(), inputs.begin() + weights.begin, is_f32_or_whole) &&
        std::all_of(inputs.begin() + weights.end, inputs.end(), is_f32_or_whole) &&
        std::all_of(outputs.begin(), outputs.end(), is_f32_or_whole)) {
        compute(outputs, inputs);
        return true;
    }
    ov::TensorVector wide_inputs, wide_outputs(outputs.size());
    for (size_t port = 0; port < inputs.size(); ++port) {
        const bool stays = (port >= weights.begin && port < weights.end) || is_f32_or_whole(inputs[port]);
        wide_inputs.push_back(stays ? inputs[port] : as_f32(inputs[port]));
    }
    std::generate(wide_outputs.begin(), wide_outputs.end(), empty_f32);
    compute(wide_outputs, wide_inputs);
    for (size_t port = 0; port < outputs.size(); ++port) {
        converted(wide_outputs[port], outputs[port]);
    }
    return true;
}

std::shared_ptr<const kernel::Network> KernelOp::network(const ov::TensorVector& inputs) const {
    const std::lock_guard lock(mutex_);
    if (network_ && has_same_weights()) {
        return network_;
    }
    network_.reset(), packed_from_.clear();
    ov::TensorVector weights;
    bool all_constant = true;
    for (auto [port, end] = weight_ports(); port < end; ++port) {
        weights.push_back(as_f32(inputs[port]));
        packed_from_.push_back(get_input_node_shared_ptr(port));
        all_constant = all_constant && is_constant(input_value(port));
    }
    const auto packed = pack(weights);
    network_ = all_constant ? packed : nullptr;
    return packed;
}

bool KernelOp::has_same_weights() const {
    size_t port = weight_ports().begin;
    return std::all_of(packed_from_.begin(), packed_from_.end(),
                       [&](const auto& source) { return source.lock().get() == get_input_node_ptr(port++); });
}

void KernelOp::forget_network() {
    const std::lock_guard lock(mutex_);
    network_.reset();
}

void KernelOp::check_input_count(size_t least, size_t most) const {
    NODE_VALIDATION_CHECK(this, get_input_size() >= least && get_input_size() <= most, "expected ", least,
                          least == most ? "" : " or " + std::to_string(most), " inputs, got ", get_input_size());
}

void KernelOp::check_real(size_t port) const {
    const auto& type = get_input_element_type(port);
    NODE_VALIDATION_CHECK(this, type.is_dynamic() || type.is_real(), "expected input ", port,
                          " to be floating-point, got ", type);
}

void KernelOp::check_int8(size_t port) const {
    const auto& type = get_input_element_type(port);
    NODE_VALIDATION_CHECK(this, type.is_dynamic() || type == ov::element::i8, "expected input ", port,
                          " to be i8, got ", type);
}

void KernelOp::check_boolean(size_t port) const {
    const auto& type = get_input_element_type(port);  // the CPU device turns boolean into u8
    NODE_VALIDATION_CHECK(this, type.is_dynamic() || type == ov::element::boolean || type == ov::element::u8,
                          "expected input ", port, " to be boolean, got ", type);
}

}  // namespace ov_gru
