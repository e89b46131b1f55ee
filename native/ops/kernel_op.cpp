#include "ops/kernel_op.hpp"

#include <algorithm>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/multinomial.hpp>
#include <openvino/op/random_uniform.hpp>
#include <openvino/op/util/multi_subgraph_base.hpp>
#include <openvino/op/util/op_types.hpp>
#include <openvino/op/util/variable_extension.hpp>
#include <unordered_set>

#include "ops/shapes.hpp"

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

void visit_program(ov::AttributeVisitor& visitor, ProgramText& text) {
    visitor.on_attribute("inputs", text.inputs);
    visitor.on_attribute("layers", text.layers);
    visitor.on_attribute("outputs", text.outputs);
}

bool KernelOp::visit_attributes(ov::AttributeVisitor& visitor) {
    ProgramText text = unparsed_ ? *unparsed_ : parsed_->text;
    visit_program(visitor, text);
    if (unparsed_ || !(text == parsed_->text)) {  // a visitor that only reads may run beside a request
        unparsed_ = std::move(text);
    }
    return true;
}

void KernelOp::parse() try {
    parsed_ = std::make_shared<const Parsed>(Parsed{*unparsed_, kernel::Program(*unparsed_)});
    unparsed_.reset();
    const std::lock_guard lock(mutex_);
    network_.reset();
} catch (const std::invalid_argument& problem) {
    NODE_VALIDATION_CHECK(this, false, problem.what());
}

void KernelOp::validate_and_infer_types() {
    if (unparsed_) {
        parse();
    }
    infer_types();
    for (size_t port = 0; port < first_operand(); ++port) {
        const auto& type = get_input_element_type(port);
        check_type(port, type.is_real() || type == ov::element::i8, "floating-point or i8");
        if (get_input_partial_shape(port).is_static()) {
            check_pool(port, get_input_shape(port));
        }
    }
}

std::shared_ptr<ov::Node> KernelOp::on(const ov::OutputVector& inputs) {
    set_arguments(inputs);
    constructor_validate_and_infer_types();
    return shared_from_this();
}

std::shared_ptr<ov::Node> KernelOp::completed(std::shared_ptr<KernelOp> clone, const ov::OutputVector& inputs) const {
    clone->parsed_ = parsed_, clone->unparsed_ = unparsed_;
    return clone->on(inputs);
}

bool KernelOp::evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    OPENVINO_ASSERT(inputs.size() == get_input_size() && outputs.size() == get_output_size());
    if (std::all_of(inputs.begin() + first_operand(), inputs.end(), is_f32_or_whole) &&
        std::all_of(outputs.begin(), outputs.end(), is_f32_or_whole)) {
        compute(outputs, inputs);
        return true;
    }
    ov::TensorVector wide_inputs, wide_outputs(outputs.size());
    for (size_t port = 0; port < inputs.size(); ++port) {
        const bool stays = port < first_operand() || is_f32_or_whole(inputs[port]);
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
    kernel::Pools pools;
    bool all_constant = true;
    for (size_t port = 0; port < first_operand(); ++port) {
        check_pool(port, inputs[port].get_shape());
        pools.push_back(floats(weights.emplace_back(as_f32(inputs[port]))));
        packed_from_.push_back(get_input_node_shared_ptr(port));
        all_constant = all_constant && is_constant(input_value(port));
    }
    const auto packed = std::make_shared<kernel::Network>(kernel::Program(parsed_->text), pools);
    network_ = all_constant ? packed : nullptr;
    return packed;
}

bool KernelOp::has_same_weights() const {
    size_t port = 0;
    return std::all_of(packed_from_.begin(), packed_from_.end(),
                       [&](const auto& source) { return source.lock().get() == get_input_node_ptr(port++); });
}

void KernelOp::check_pool(size_t port, const ov::Shape& shape) const {
    const size_t expected = program().pool_sizes()[port];
    NODE_VALIDATION_CHECK(this, ov::shape_size(shape) == expected, "expected ", expected, " elements in w", port,
                          ", got ", shape);
}

void KernelOp::check_operand_count(size_t count) const {
    NODE_VALIDATION_CHECK(this, get_input_size() == first_operand() + count, "expected ", first_operand() + count,
                          " inputs, got ", get_input_size());
}

void KernelOp::check_type(size_t port, bool fits, const char* expected) const {
    const auto& type = get_input_element_type(port);
    NODE_VALIDATION_CHECK(this, fits || type.is_dynamic(), "expected input ", port, " to be ", expected, ", got ",
                          type);
}

void KernelOp::check_real(size_t port) const {
    check_type(port, get_input_element_type(port).is_real(), "floating-point");
}

}  // namespace ov_gru
