#include "kernel/gru_kernel.hpp"

#include <initializer_list>
#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/util/op_types.hpp>
#include <string_view>
#include <utility>

namespace ov_gru {
namespace {

using kernel::Activation;

// Under dynamic shapes the CPU device wraps each input in a Constant, clones the node and validates it twice, for every
// request. For a small GRU that costs as much as the recurrence. So inputs are few, and checks allocate nothing.
enum InputPort : size_t { kProjection, kWeights, kMask };  // the mask is optional, and so is an initial state after it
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

constexpr int64_t kUnknown = -1;

int64_t rank_of(const ov::Shape& shape) {
    return shape.size();
}

int64_t rank_of(const ov::PartialShape& shape) {
    return shape.rank().is_static() ? shape.rank().get_length() : kUnknown;
}

int64_t length_of(const ov::Dimension& dimension) {
    return dimension.is_static() ? dimension.get_length() : kUnknown;
}

int64_t length_of(size_t dimension) {
    return dimension;
}

// Fills in the sizes that are still unknown, and tells whether the others agree.
template <typename Shape>
bool unify(const Shape& shape, std::initializer_list<int64_t*> sizes) {
    if (const auto rank = rank_of(shape); rank != static_cast<int64_t>(sizes.size())) {
        return rank == kUnknown;
    }
    auto dimension = shape.begin();
    for (int64_t* size : sizes) {
        const auto length = length_of(*dimension++);
        if (*size == kUnknown) {
            *size = length;
        } else if (length != kUnknown && length != *size) {
            return false;
        }
    }
    return true;
}

struct Sizes {
    int64_t batch = kUnknown, steps = kUnknown, hidden = kUnknown;
};

size_t state_port(bool masked) {
    return kMask + masked;
}

// Checks the inputs' shapes against each other.
template <typename ShapeOf>
Sizes infer_sizes(const ov::Node* node, bool masked, const ShapeOf& shape_of) {
    const auto &weights = shape_of(kWeights), &projection = shape_of(kProjection);
    int64_t gates = kUnknown, width = kUnknown;
    NODE_VALIDATION_CHECK(node, unify(weights, {&gates, &width}), "expected weights of rank 2, got ", weights);
    Sizes sizes;
    if (gates != kUnknown && width != kUnknown) {
        sizes.hidden = gates / 3;
        NODE_VALIDATION_CHECK(node, gates > 0 && gates % 3 == 0 && width == sizes.hidden + 2,
                              "expected weights of shape [3H,H+2], got ", weights);
    }
    NODE_VALIDATION_CHECK(node, unify(projection, {&sizes.batch, &sizes.steps, &gates}),
                          "expected a projection of shape [N,T,3H] for weights of shape ", weights, ", got ",
                          projection);
    NODE_VALIDATION_CHECK(node, !masked || unify(shape_of(kMask), {&sizes.batch, &sizes.steps}),
                          "expected a mask of shape [N,T] for a projection of shape ", projection, ", got ",
                          shape_of(kMask));
    const size_t state = state_port(masked);
    NODE_VALIDATION_CHECK(
        node, state == node->get_input_size() || unify(shape_of(state), {&sizes.batch, &sizes.hidden}),
        "expected an initial state of shape [N,H] for a projection of shape ", projection, ", got ", shape_of(state));
    return sizes;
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
    visitor.on_attribute("masked", attributes_.masked);
    return true;
}

void GRUKernel::validate_and_infer_types() {
    const size_t inputs = get_input_size(), state = state_port(attributes_.masked);
    NODE_VALIDATION_CHECK(this, inputs == state || inputs == state + 1, "expected ", state, " or ", state + 1,
                          " inputs, got ", inputs);
    for (size_t port = 0; port < inputs; ++port) {
        const auto& type = get_input_element_type(port);
        const bool is_mask = attributes_.masked && port == kMask;
        // The CPU device turns boolean into u8.
        const bool fits = is_mask ? type == ov::element::boolean || type == ov::element::u8 : type.is_real();
        NODE_VALIDATION_CHECK(this, fits || type.is_dynamic(), "expected input ", port, " to be ",
                              is_mask ? "boolean" : "floating-point", ", got ", type);
    }
    variant_ = {parse_activation(this, "gate_activation", attributes_.gate_activation),
                parse_activation(this, "candidate_activation", attributes_.candidate_activation),
                parse<bool>(this, "reset", attributes_.reset, {{"before", false}, {"after", true}}),
                parse<bool>(this, "direction", attributes_.direction, {{"forward", false}, {"reverse", true}})};
    const auto sizes = infer_sizes(this, attributes_.masked,
                                   [&](size_t port) -> const auto& { return get_input_partial_shape(port); });
    // An unknown size keeps the projection's bounds.
    const auto dimension = [&](int64_t size, size_t axis) {
        const auto& projection = get_input_partial_shape(kProjection);
        return size == kUnknown && projection.rank().is_static() ? projection[axis] : ov::Dimension(size);
    };
    const ov::Dimension batch = dimension(sizes.batch, 0), steps = dimension(sizes.steps, 1), hidden = sizes.hidden;
    set_output_type(kEveryStep, get_input_element_type(kProjection), {batch, steps, hidden});
    set_output_type(kFinalState, get_input_element_type(kProjection), {batch, hidden});
    const std::lock_guard lock(cache_.mutex);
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
    const auto sizes =
        infer_sizes(this, attributes_.masked, [&](size_t port) -> const auto& { return inputs[port].get_shape(); });
    const size_t batch = sizes.batch, steps = sizes.steps, hidden = sizes.hidden;
    outputs[kEveryStep].set_shape({batch, steps, hidden});
    outputs[kFinalState].set_shape({batch, hidden});

    const size_t state = state_port(attributes_.masked);
    const auto projection = as_f32(inputs[kProjection]);
    const auto initial_state = state < inputs.size() ? as_f32(inputs[state]) : ov::Tensor();
    const auto* mask = attributes_.masked ? static_cast<const uint8_t*>(inputs[kMask].data()) : nullptr;
    ov::Tensor results[] = {f32_like(outputs[kEveryStep]), f32_like(outputs[kFinalState])};
    packed(inputs[kWeights])
        ->run({batch, steps, floats(projection), mask, results[kEveryStep].data<float>()},
              initial_state ? floats(initial_state) : nullptr, results[kFinalState].data<float>());
    for (const auto port : {kEveryStep, kFinalState}) {
        if (outputs[port].get_element_type() != ov::element::f32) {
            convert(results[port], outputs[port]);
        }
    }
    return true;
}

std::shared_ptr<const kernel::Recurrence> GRUKernel::packed(const ov::Tensor& weights) const {
    const size_t hidden = weights.get_shape()[0] / 3;
    const auto pack = [&] {
        return std::make_shared<const kernel::Recurrence>(variant_, hidden, floats(as_f32(weights)));
    };
    const auto source = get_input_node_shared_ptr(kWeights);
    if (!ov::op::util::is_constant(source)) {
        return pack();
    }
    const std::lock_guard lock(cache_.mutex);
    if (!cache_.recurrence || cache_.source.lock() != source || cache_.recurrence->hidden() != hidden) {
        cache_.recurrence = pack();
        cache_.source = source;
    }
    return cache_.recurrence;
}

}  // namespace ov_gru
