#include "ops/gru_kernel_1.hpp"

#include "ops/shapes.hpp"

namespace ov_gru::v1 {
namespace {

enum InputPort : size_t { kProjection, kWeights, kMask };  // the mask is optional, and so is an initial state after it
enum OutputPort : size_t { kEveryStep, kFinalState };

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

}  // namespace

bool GRUKernel::visit_attributes(ov::AttributeVisitor& visitor) {
    text_.visit(visitor);
    visitor.on_attribute("masked", masked_);
    return true;
}

void GRUKernel::validate_and_infer_types() {
    check_input_count(state_port(masked_), state_port(masked_) + 1);
    for (size_t port = 0; port < get_input_size(); ++port) {
        (masked_ && port == kMask) ? check_boolean(port) : check_real(port);
    }
    check_parses([&] { variant_ = text_.parse(); });
    const auto sizes =
        infer_sizes(this, masked_, [&](size_t port) -> const auto& { return get_input_partial_shape(port); });
    const auto& projection = get_input_partial_shape(kProjection);
    const auto batch = dimension_like(sizes.batch, projection, 0), steps = dimension_like(sizes.steps, projection, 1);
    set_output_type(kEveryStep, get_input_element_type(kProjection), {batch, steps, sizes.hidden});
    set_output_type(kFinalState, get_input_element_type(kProjection), {batch, sizes.hidden});
    forget_network();  // the attributes may have changed
}

std::shared_ptr<ov::Node> GRUKernel::clone_with_new_inputs(const ov::OutputVector& inputs) const {
    const auto clone = std::make_shared<GRUKernel>();
    clone->text_ = text_, clone->masked_ = masked_;
    clone->set_arguments(inputs);
    clone->constructor_validate_and_infer_types();
    return clone;
}

void GRUKernel::compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    const auto sizes = infer_sizes(this, masked_, [&](size_t port) -> const auto& { return inputs[port].get_shape(); });
    const size_t batch = sizes.batch, steps = sizes.steps, hidden = sizes.hidden;
    set_shape(outputs[kEveryStep], {batch, steps, hidden});
    set_shape(outputs[kFinalState], {batch, hidden});

    const auto packed = network(inputs);
    kernel::Network::Call call(*packed, batch);
    call.input(view_of(inputs[kProjection], steps, 3 * hidden));
    call.mask(masked_ ? flags(inputs[kMask]) : nullptr);
    const size_t state = state_port(masked_);
    call.input(state < inputs.size() ? view_of(inputs[state], 1, hidden) : kernel::View{});
    call.output(view_of(outputs[kEveryStep], steps, hidden));
    call.output(view_of(outputs[kFinalState], 1, hidden));
    call.run();
}

kernel::Range GRUKernel::weight_ports() const {
    return {kWeights, kWeights + 1};
}

std::shared_ptr<const kernel::Network> GRUKernel::pack(const ov::TensorVector& weights) const {
    const size_t hidden = weights[0].get_shape()[0] / 3;
    std::vector<float> recurrent(3 * hidden * hidden), biases(4 * hidden);
    for (size_t row = 0; row < 3 * hidden; ++row) {
        const float* source = floats(weights[0]) + row * (hidden + 2);
        std::copy_n(source, hidden, &recurrent[row * hidden]);
        biases[row] = source[hidden];
        biases[variant_.reset_after && row >= 2 * hidden ? row + hidden : row] += source[hidden + 1];
    }
    const auto program = std::make_shared<kernel::Program>();
    kernel::Layer layer{kernel::Layer::kGru, {program->add_input(kernel::Value::kSteps, 3 * hidden)}, hidden, variant_};
    layer.is_projected = true;
    layer.mask = program->add_input(kernel::Value::kMask, 1);
    layer.start = program->add_input(kernel::Value::kRows, hidden);
    const auto every_step = program->add_layer(layer);
    program->add_output({every_step});
    program->add_output({every_step + 1});
    return std::make_shared<kernel::Network>(program, kernel::Weights{nullptr, recurrent.data(), biases.data()});
}

}  // namespace ov_gru::v1
