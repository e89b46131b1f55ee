#include "ops/program_op.hpp"

#include <openvino/core/attribute_visitor.hpp>

#include "ops/shapes.hpp"

namespace ov_gru {
namespace {

using kernel::Format;
using kernel::Program;
using kernel::Value;

enum InputPort : size_t { kInputWeights, kRecurrentWeights, kBiases, kFirstValue };

// The first known number of steps among the inputs that must agree with the value.
template <typename ShapeOf>
int64_t steps_of(const Program& program, const Value& value, const ShapeOf& shape_of) {
    for (size_t input = value.clock; input < program.input_count(); ++input) {
        const Value& other = program.values()[input];
        const auto& shape = shape_of(kFirstValue + input);
        if (other.kind != Value::kRows && other.clock == value.clock && rank_of(shape) > 1) {
            if (const auto steps = length_of(shape[1]); steps != kUnknown) {
                return steps;
            }
        }
    }
    return kUnknown;
}

void check_limit(const ov::Node* node, const char* what, std::optional<size_t> limit, int64_t size,
                 bool or_less = false) {
    const size_t own = size;
    NODE_VALIDATION_CHECK(node, !limit || size == kUnknown || own == *limit || (or_less && own < *limit),
                          "the model has ", what, *limit, " built in, and got ", size, ". Convert it for that size.");
}

// Checks the values' shapes against each other, and returns N.
template <typename ShapeOf>
int64_t check_shapes(const ov::Node* node, const Program& program, const ShapeOf& shape_of) {
    int64_t batch = kUnknown;
    for (size_t input = 0; input < program.input_count(); ++input) {
        const Value& value = program.values()[input];
        const auto& shape = shape_of(kFirstValue + input);
        int64_t width = value.width, steps = value.kind == Value::kRows ? 1 : steps_of(program, value, shape_of);
        const bool fits = value.kind == Value::kSteps  ? unify(shape, {&batch, &steps, &width})
                          : value.kind == Value::kRows ? unify(shape, {&batch, &width})
                                                       : unify(shape, {&batch, &steps});
        NODE_VALIDATION_CHECK(node, fits, "expected x", input, " of shape ",
                              value.kind == Value::kSteps  ? ov::PartialShape{batch, steps, width}
                              : value.kind == Value::kRows ? ov::PartialShape{batch, width}
                                                           : ov::PartialShape{batch, steps},
                              ", got ", shape);
    }
    for (const auto& layer : program.layers()) {
        check_limit(node, "a batch of ", layer.batch, batch);
        if (const Value& result = program.values()[layer.result]; result.kind == Value::kSteps) {
            const auto steps = steps_of(program, result, shape_of);
            check_limit(node, "a length of ", layer.steps, steps);
            check_limit(node, "a length of ", layer.most_steps, steps, true);
        }
    }
    return batch;
}

void check_weights(const ov::Node* node, const Program& program, Format format, size_t port, const ov::Shape& shape) {
    const auto& counts = program.weights();
    const size_t expected[] = {counts.input, counts.recurrent,
                               counts.biases + (format == Format::kInt8) * counts.scales};
    NODE_VALIDATION_CHECK(node, ov::shape_size(shape) == expected[port], "expected ", expected[port], " elements in ",
                          "WRB"[port], ", got ", shape);
}

}  // namespace

bool ProgramOp::visit_attributes(ov::AttributeVisitor& visitor) {
    ProgramText text = unparsed_ ? *unparsed_ : parsed_->text;
    visitor.on_attribute("inputs", text.inputs);
    visitor.on_attribute("layers", text.layers);
    visitor.on_attribute("outputs", text.outputs);
    if (unparsed_ || !(text == parsed_->text)) {  // a visitor that only reads may run beside a request
        unparsed_ = std::move(text);
    }
    return true;
}

void ProgramOp::validate_and_infer_types() {
    if (unparsed_) {
        check_parses([&] { parsed_ = std::make_shared<const Parsed>(Parsed{*unparsed_, parse_program(*unparsed_)}); });
        unparsed_.reset();
        forget_network();
    }
    const Program& program = parsed_->program;
    const auto shape_of = [&](size_t port) -> const auto& { return get_input_partial_shape(port); };
    check_input_count(kFirstValue + program.input_count(), kFirstValue + program.input_count());
    for (size_t port = 0; port < get_input_size(); ++port) {
        const bool is_mask = port >= kFirstValue && program.values()[port - kFirstValue].kind == Value::kMask;
        const bool is_int8 = port < kBiases && format() == Format::kInt8;
        is_mask ? check_boolean(port) : is_int8 ? check_int8(port) : check_real(port);
        if (port < kFirstValue && shape_of(port).is_static()) {
            check_weights(this, program, format(), port, get_input_shape(port));
        }
    }
    const size_t first = kFirstValue + program.layers()[0].sources[0];
    const auto batch = dimension_like(check_shapes(this, program, shape_of), shape_of(first), 0);
    set_output_size(program.outputs().size());
    for (size_t port = 0; port < get_output_size(); ++port) {
        const auto& parts = program.outputs()[port];
        const Value& value = program.values()[parts[0]];
        const ov::Dimension width = program.width_of(parts);
        if (value.kind == Value::kRows) {
            set_output_type(port, get_input_element_type(first), {batch, width});
        } else {
            const auto steps =
                dimension_like(steps_of(program, value, shape_of), shape_of(kFirstValue + value.clock), 1);
            set_output_type(port, get_input_element_type(first), {batch, steps, width});
        }
    }
}

std::shared_ptr<ov::Node> ProgramOp::completed(std::shared_ptr<ProgramOp> clone, const ov::OutputVector& inputs) const {
    clone->parsed_ = parsed_, clone->unparsed_ = unparsed_;
    clone->set_arguments(inputs);
    clone->constructor_validate_and_infer_types();
    return clone;
}

void ProgramOp::compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    const Program& program = parsed_->program;
    const auto shape_of = [&](size_t port) -> const auto& { return inputs[port].get_shape(); };
    const size_t batch = check_shapes(this, program, shape_of);
    const auto steps_in = [&](const Value& value) -> size_t {
        return value.kind == Value::kRows ? 1 : shape_of(kFirstValue + value.clock)[1];
    };

    const auto packed = network(inputs);
    kernel::Network::Call call(*packed, batch);
    for (size_t input = 0; input < program.input_count(); ++input) {
        const Value& value = program.values()[input];
        const auto& tensor = inputs[kFirstValue + input];
        value.kind == Value::kMask ? call.mask(flags(tensor))
                                   : call.input(view_of(tensor, steps_in(value), value.width));
    }
    for (size_t port = 0; port < outputs.size(); ++port) {
        const auto& parts = program.outputs()[port];
        const Value& first = program.values()[parts[0]];
        const size_t steps = steps_in(first), width = program.width_of(parts);
        first.kind == Value::kRows ? set_shape(outputs[port], {batch, width})
                                   : set_shape(outputs[port], {batch, steps, width});
        const auto whole = view_of(outputs[port], steps, width);
        size_t offset = 0;
        for (const auto part : parts) {
            call.output(part_of(whole, offset, program.values()[part].width));
            offset += program.values()[part].width;
        }
    }
    call.run();
}

kernel::Range ProgramOp::weight_ports() const {
    return {kInputWeights, kFirstValue};
}

std::shared_ptr<const kernel::Network> ProgramOp::pack(const ov::TensorVector& weights) const {
    for (size_t port = 0; port < weights.size(); ++port) {
        check_weights(this, parsed_->program, format(), port, weights[port].get_shape());
    }
    const float* biases = floats(weights[kBiases]);
    const float* scales = format() == Format::kInt8 ? biases + parsed_->program.weights().biases : nullptr;
    return std::make_shared<kernel::Network>(
        std::shared_ptr<const Program>(parsed_, &parsed_->program),
        kernel::Weights{floats(weights[kInputWeights]), floats(weights[kRecurrentWeights]), biases, format(), scales});
}

}  // namespace ov_gru
