#include "ops/gru_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/multinomial.hpp>
#include <openvino/op/random_uniform.hpp>
#include <openvino/op/util/multi_subgraph_base.hpp>
#include <openvino/op/util/op_types.hpp>
#include <openvino/op/util/variable_extension.hpp>
#include <unordered_set>

#include "kernel/words.hpp"

namespace ov_gru {
namespace {

using kernel::kUnknown;

ov::Tensor converted(const ov::Tensor& from, ov::Tensor to) {
    ov::TensorVector outputs{to};
    OPENVINO_ASSERT(ov::op::v0::Convert().evaluate(outputs, {from}), "GRUKernel cannot convert ",
                    from.get_element_type(), " to ", to.get_element_type());
    return to;
}

bool is_f32(const ov::Tensor& tensor) {
    return tensor.get_element_type() == ov::element::f32;
}

ov::Tensor as_f32(const ov::Tensor& tensor) {
    return is_f32(tensor) ? tensor : converted(tensor, {ov::element::f32, tensor.get_shape()});
}

float* floats(const ov::Tensor& tensor) {
    return static_cast<float*>(const_cast<void*>(static_cast<const void*>(tensor.data())));
}

void require_rank(const kernel::Program& program, size_t input, size_t rank) {
    if (const size_t declared = program.values()[input].shape.size(); rank != declared) {
        kernel::require(false, "x" + std::to_string(input) + " to have " + std::to_string(declared) + " axes, got " +
                                   std::to_string(rank));
    }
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

bool GRUKernel::visit_attributes(ov::AttributeVisitor& visitor) {
    ProgramText text = unparsed_ ? *unparsed_ : parsed_->text;
    visit_program(visitor, text);
    if (unparsed_ || !(text == parsed_->text)) {  // a visitor that only reads may run beside a request
        unparsed_ = std::move(text);
    }
    return true;
}

void GRUKernel::parse() {
    parsed_ = std::make_shared<const Parsed>(Parsed{*unparsed_, kernel::Program(*unparsed_)});
    unparsed_.reset();
    const std::lock_guard lock(mutex_);
    network_.reset();
}

void GRUKernel::validate_and_infer_types() try {
    if (unparsed_) {
        parse();
    }
    const size_t count = first_operand() + program().input_count();
    NODE_VALIDATION_CHECK(this, get_input_size() == count, "expected ", count, " inputs, got ", get_input_size());
    for (size_t port = 0; port < first_operand(); ++port) {
        const auto& type = get_input_element_type(port);
        NODE_VALIDATION_CHECK(this, type.is_dynamic() || type.is_real() || type == ov::element::i8, "expected w", port,
                              " to be floating-point or i8, got ", type);
        if (get_input_partial_shape(port).is_static()) {
            check_pool(port, get_input_shape(port));
        }
    }
    for (size_t port = first_operand(); port < count; ++port) {
        NODE_VALIDATION_CHECK(this, get_input_element_type(port) != ov::element::string, "expected x",
                              port - first_operand(), " to hold numbers");
    }
    infer_outputs();
} catch (const std::invalid_argument& problem) {
    NODE_VALIDATION_CHECK(this, false, problem.what());
}

void GRUKernel::infer_outputs() {
    const auto& values = program().values();
    std::vector<int64_t> axes, sizes;
    std::vector<std::pair<kernel::SizeId, ov::Dimension>> open;  // an output that has such a size keeps its bounds
    for (size_t input = 0; input < program().input_count(); ++input) {
        const auto& shape = get_input_partial_shape(first_operand() + input);
        if (shape.rank().is_dynamic()) {
            axes.insert(axes.end(), values[input].shape.size(), kUnknown);
            continue;
        }
        require_rank(program(), input, shape.size());
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            axes.push_back(shape[axis].is_static() ? shape[axis].get_length() : kUnknown);
            if (shape[axis].is_dynamic()) {
                open.emplace_back(values[input].shape[axis], shape[axis]);
            }
        }
    }
    program().measure(axes.data(), sizes);

    set_output_size(program().outputs().size());
    for (size_t port = 0; port < get_output_size(); ++port) {
        const auto& output = program().outputs()[port];
        ov::PartialShape shape;
        for (const auto size : values[output.value].shape) {
            const auto same =
                std::find_if(open.begin(), open.end(), [=](const auto& own) { return own.first == size; });
            shape.push_back(sizes[size] != kUnknown ? sizes[size]
                            : same != open.end()    ? same->second
                                                    : ov::Dimension());
        }
        set_output_type(port, output.is_whole ? ov::element::i32 : real_type(), shape);
    }
}

ov::element::Type GRUKernel::real_type() const {
    for (size_t port = first_operand(); port < get_input_size(); ++port) {
        if (const auto& type = get_input_element_type(port); type.is_real()) {
            return type;
        }
    }
    return ov::element::f32;
}

std::shared_ptr<ov::Node> GRUKernel::on(const ov::OutputVector& inputs) {
    set_arguments(inputs);
    constructor_validate_and_infer_types();
    return shared_from_this();
}

std::shared_ptr<ov::Node> GRUKernel::make(const ov::OutputVector& inputs, ProgramText text) {
    const auto node = std::make_shared<GRUKernel>();
    node->unparsed_ = std::move(text);
    return node->on(inputs);
}

std::shared_ptr<ov::Node> GRUKernel::clone_with_new_inputs(const ov::OutputVector& inputs) const {
    const auto clone = std::make_shared<GRUKernel>();
    clone->parsed_ = parsed_, clone->unparsed_ = unparsed_;
    return clone->on(inputs);
}

bool GRUKernel::evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    OPENVINO_ASSERT(inputs.size() == get_input_size() && outputs.size() == get_output_size());
    auto call = take_call(inputs);
    try {
        compute(*call, outputs, inputs);
    } catch (const std::invalid_argument& problem) {
        // On one thread the CPU device swallows the error, and would give the results of the call before.
        for (auto& output : outputs) {
            if (is_f32(output)) {
                std::fill_n(floats(output), output.get_size(), NAN);
            } else if (output.get_element_type() == ov::element::i32) {
                std::fill_n(output.data<int32_t>(), output.get_size(), INT32_MIN);
            }
        }
        NODE_VALIDATION_CHECK(this, false, problem.what());
    }
    hand_back(std::move(call));
    return true;
}

void GRUKernel::compute(kernel::Call& call, ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    std::vector<int64_t> axes;
    std::vector<float*> ports;
    ov::TensorVector wide;  // in place of the tensors that are not f32
    axes.reserve(3 * inputs.size()), ports.reserve(inputs.size() + outputs.size());
    for (size_t input = 0; input < program().input_count(); ++input) {
        const ov::Tensor& tensor = inputs[first_operand() + input];
        require_rank(program(), input, tensor.get_shape().size());
        axes.insert(axes.end(), tensor.get_shape().begin(), tensor.get_shape().end());
        ports.push_back(floats(is_f32(tensor) ? tensor : wide.emplace_back(as_f32(tensor))));
    }
    call.plan(axes, parallel_get_max_threads());

    size_t next_wide = wide.size();
    ov::Shape shape;
    for (size_t port = 0; port < outputs.size(); ++port) {
        call.output_shape(port, shape);
        if (outputs[port].get_shape() != shape) {
            outputs[port].set_shape(shape);
        }
        ports.push_back(floats(is_f32(outputs[port]) ? outputs[port] : wide.emplace_back(ov::element::f32, shape)));
    }
    call.run(ports.data());
    for (auto& output : outputs) {
        if (!is_f32(output)) {
            converted(wide[next_wide++], output);
        }
    }
}

std::unique_ptr<kernel::Call> GRUKernel::take_call(const ov::TensorVector& inputs) const {
    const std::lock_guard lock(mutex_);
    if (network_ && has_same_weights()) {
        if (idle_.empty()) {
            return std::make_unique<kernel::Call>(network_);
        }
        auto call = std::move(idle_.back());
        idle_.pop_back();
        return call;
    }
    network_.reset(), packed_from_.clear(), idle_.clear();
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
    return std::make_unique<kernel::Call>(packed);
}

void GRUKernel::hand_back(std::unique_ptr<kernel::Call> call) const {
    const std::lock_guard lock(mutex_);
    if (&call->network() == network_.get()) {
        idle_.push_back(std::move(call));
    }
}

bool GRUKernel::has_same_weights() const {
    size_t port = 0;
    return std::all_of(packed_from_.begin(), packed_from_.end(),
                       [&](const auto& source) { return source.lock().get() == get_input_node_ptr(port++); });
}

void GRUKernel::check_pool(size_t port, const ov::Shape& shape) const {
    const size_t expected = program().pool_sizes()[port];
    NODE_VALIDATION_CHECK(this, ov::shape_size(shape) == expected, "expected ", expected, " elements in w", port,
                          ", got ", shape);
}

}  // namespace ov_gru
