#include "kernel/gru_kernel.hpp"

#include <algorithm>
#include <initializer_list>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/util/op_types.hpp>
#include <string_view>
#include <utility>

namespace ov_gru {
namespace {

using kernel::Activation;

enum InputPort : size_t { kProjection, kWeights, kBiases, kInitialState, kMask };
enum OutputPort : size_t { kEveryStep, kFinalState };

template <typename Meaning>
Meaning parse(const ov::Node* node, const char* attribute, const std::string& text,
              std::initializer_list<std::pair<std::string_view, Meaning>> meanings) {
    for (const auto& [name, meaning] : meanings) {
        if (name == text) {
            return meaning;
        }
    }
    NODE_VALIDATION_CHECK(node, false, "unknown ", attribute, " '", text, "'");
    return {};
}

Activation parse_activation(const ov::Node* node, const char* attribute, const std::string& text) {
    return parse<Activation>(node, attribute, text,
                             {{"sigmoid", Activation::kSigmoid},
                              {"tanh", Activation::kTanh},
                              {"relu", Activation::kRelu},
                              {"hard_sigmoid", Activation::kHardSigmoid},
                              {"linear", Activation::kLinear}});
}

// Checks the inputs' shapes against each other, and returns [N, T, H].
template <typename ShapeOf>
ov::PartialShape result_shape(const ov::Node* node, bool reset_after, const ShapeOf& shape_of) {
    const auto fit = [&](InputPort port, const char* name, ov::PartialShape expected) {
        const auto& shape = shape_of(port);
        NODE_VALIDATION_CHECK(node, expected.compatible(shape), "expected ", name, " of shape ", expected, ", got ",
                              shape);
        ov::PartialShape::merge_into(expected, shape);
        return expected;
    };
    const ov::Dimension any;
    const auto hidden = fit(kWeights, "weights", {any, any})[1];
    NODE_VALIDATION_CHECK(node, hidden != 0, "expected at least one hidden unit");
    fit(kWeights, "weights", {hidden * 3, hidden});
    fit(kBiases, "biases", {hidden * (reset_after ? 4 : 3)});
    auto shape = fit(kProjection, "a projection", {any, any, hidden * 3});
    if (node->get_input_size() > kMask) {
        const auto mask = fit(kMask, "a mask", {shape[0], shape[1]});
        shape = {mask[0], mask[1], any};
    }
    if (const auto rank = shape_of(kInitialState).rank(); rank == 1) {
        fit(kInitialState, "an initial state", {hidden});
    } else if (rank.is_static()) {
        shape[0] = fit(kInitialState, "an initial state", {shape[0], hidden})[0];
    }
    shape[2] = hidden;
    return shape;
}

void convert(const ov::Tensor& from, const ov::Tensor& to) {
    ov::TensorVector outputs{to};
    OPENVINO_ASSERT(ov::op::v0::Convert().evaluate(outputs, {from}), "GRUKernel cannot convert ",
                    from.get_element_type(), " to ", to.get_element_type());
}

// The kernel computes in f32, whatever precision the device has chosen for the tensors around it.
ov::Tensor f32_like(const ov::Tensor& tensor) {
    return tensor.get_element_type() == ov::element::f32 ? tensor : ov::Tensor(ov::element::f32, tensor.get_shape());
}

ov::Tensor as_f32(const ov::Tensor& tensor) {
    const auto wide = f32_like(tensor);
    if (tensor.get_element_type() != ov::element::f32) {
        convert(tensor, wide);
    }
    return wide;
}

const float* floats(const ov::Tensor& tensor) {
    return static_cast<const float*>(tensor.data());
}

}  // namespace

bool GRUKernel::visit_attributes(ov::AttributeVisitor& visitor) {
    visitor.on_attribute("gate_activation", attributes_.gate_activation);
    visitor.on_attribute("candidate_activation", attributes_.candidate_activation);
    visitor.on_attribute("reset", attributes_.reset);
    visitor.on_attribute("direction", attributes_.direction);
    return true;
}

void GRUKernel::validate_and_infer_types() {
    const size_t inputs = get_input_size();
    NODE_VALIDATION_CHECK(this, inputs == kMask || inputs == kMask + 1, "expected 4 or 5 inputs, got ", inputs);
    for (size_t port = 0; port < inputs; ++port) {
        const auto& type = get_input_element_type(port);
        // The CPU device turns boolean into u8.
        const bool fits = port == kMask ? type == ov::element::boolean || type == ov::element::u8 : type.is_real();
        NODE_VALIDATION_CHECK(this, fits || type.is_dynamic(), "expected input ", port, " to be ",
                              port == kMask ? "boolean" : "floating-point", ", got ", type);
    }
    variant_ = {parse_activation(this, "gate_activation", attributes_.gate_activation),
                parse_activation(this, "candidate_activation", attributes_.candidate_activation),
                parse<bool>(this, "reset", attributes_.reset, {{"before", false}, {"after", true}}),
                parse<bool>(this, "direction", attributes_.direction, {{"forward", false}, {"reverse", true}})};
    const auto shape = result_shape(this, variant_.reset_after,
                                    [&](size_t port) -> const auto& { return get_input_partial_shape(port); });
    set_output_type(kEveryStep, get_input_element_type(kProjection), shape);
    set_output_type(kFinalState, get_input_element_type(kProjection), {shape[0], shape[2]});
    cache_.recurrence.reset();  // the attributes may have changed
}

std::shared_ptr<ov::Node> GRUKernel::clone_with_new_inputs(const ov::OutputVector& inputs) const {
    const auto clone = std::make_shared<GRUKernel>();
    clone->attributes_ = attributes_;
    clone->set_arguments(inputs);
    clone->constructor_validate_and_infer_types();
    return clone;
}

bool GRUKernel::evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    OPENVINO_ASSERT(inputs.size() == get_input_size() && outputs.size() == get_output_size());
    const auto shape = result_shape(this, variant_.reset_after, [&](size_t port) {
                           return ov::PartialShape(inputs[port].get_shape());
                       }).to_shape();
    const size_t batch = shape[0], steps = shape[1], hidden = shape[2];
    outputs[kEveryStep].set_shape(shape);
    outputs[kFinalState].set_shape({batch, hidden});

    const auto projection = as_f32(inputs[kProjection]), initial_state = as_f32(inputs[kInitialState]);
    const auto* mask = inputs.size() > kMask ? static_cast<const uint8_t*>(inputs[kMask].data()) : nullptr;
    ov::Tensor results[] = {f32_like(outputs[kEveryStep]), f32_like(outputs[kFinalState])};
    packed(inputs[kWeights], inputs[kBiases])
        ->run({batch, steps, floats(projection), mask, results[kEveryStep].data<float>()},
              {floats(initial_state), initial_state.get_shape().size() == 1 ? 0 : hidden},
              results[kFinalState].data<float>());
    for (const auto port : {kEveryStep, kFinalState}) {
        if (outputs[port].get_element_type() != ov::element::f32) {
            convert(results[port], outputs[port]);
        }
    }
    return true;
}

std::shared_ptr<const kernel::Recurrence> GRUKernel::packed(const ov::Tensor& weights, const ov::Tensor& biases) const {
    const auto pack = [&] {
        return std::make_shared<const kernel::Recurrence>(variant_, weights.get_shape()[1], floats(as_f32(weights)),
                                                          floats(as_f32(biases)));
    };
    const auto weights_node = get_input_node_shared_ptr(kWeights), biases_node = get_input_node_shared_ptr(kBiases);
    if (!ov::op::util::is_constant(weights_node) || !ov::op::util::is_constant(biases_node)) {
        return pack();
    }
    const std::lock_guard lock(cache_.mutex);
    if (!cache_.recurrence || cache_.weights.lock() != weights_node || cache_.biases.lock() != biases_node) {
        cache_.recurrence = pack();
        cache_.weights = weights_node;
        cache_.biases = biases_node;
    }
    return cache_.recurrence;
}

}  // namespace ov_gru
