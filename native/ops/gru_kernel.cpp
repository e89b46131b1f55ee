#include "ops/gru_kernel.hpp"

#include "ops/shapes.hpp"

namespace ov_gru {
namespace {

using kernel::Program;
using kernel::Value;

// `shape_of` takes the number of an input of the program.
//
// The first known number of steps among the inputs that must agree with the value.
template <typename ShapeOf>
int64_t steps_of(const Program& program, const Value& value, const ShapeOf& shape_of) {
    for (size_t input = value.clock; input < program.input_count(); ++input) {
        const Value& other = program.values()[input];
        const auto& shape = shape_of(input);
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
        const auto& shape = shape_of(input);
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
    for (const auto& line : program.lines()) {
        check_limit(node, "a batch of ", line.batch, batch);
        if (const Value& x = program.values()[line.sources[0]]; x.kind == Value::kSteps) {
            const auto steps = steps_of(program, x, shape_of);
            check_limit(node, "a length of ", line.steps, steps);
            check_limit(node, "a length of ", line.most_steps, steps, true);
        }
    }
    return batch;
}

}  // namespace

void GRUKernel::infer_types() {
    const Program& program = this->program();
    const auto shape_of = [&](size_t input) -> const auto& { return get_input_partial_shape(first_operand() + input); };
    check_operand_count(program.input_count());
    for (size_t input = 0; input < program.input_count(); ++input) {
        const size_t port = first_operand() + input;
        const auto& type = get_input_element_type(port);  // the CPU device turns boolean into u8
        program.values()[input].kind == Value::kMask
            ? check_type(port, type == ov::element::boolean || type == ov::element::u8, "boolean")
            : check_real(port);
    }
    const size_t first = program.lines()[0].sources[0];
    const auto& type = get_input_element_type(first_operand() + first);
    const auto batch = dimension_like(check_shapes(this, program, shape_of), shape_of(first), 0);
    set_output_size(program.outputs().size());
    for (size_t port = 0; port < get_output_size(); ++port) {
        const auto& parts = program.outputs()[port];
        const Value& value = program.values()[parts[0]];
        const ov::Dimension width = program.width_of(parts);
        if (value.kind == Value::kRows) {
            set_output_type(port, type, {batch, width});
        } else {
            const auto steps = dimension_like(steps_of(program, value, shape_of), shape_of(value.clock), 1);
            set_output_type(port, type, {batch, steps, width});
        }
    }
}

void GRUKernel::compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    const Program& program = this->program();
    const auto shape_of = [&](size_t input) -> const auto& { return inputs[first_operand() + input].get_shape(); };
    const size_t batch = check_shapes(this, program, shape_of);
    const auto steps_in = [&](const Value& value) -> size_t {
        return value.kind == Value::kRows ? 1 : shape_of(value.clock)[1];
    };

    const auto packed = network(inputs);
    kernel::Network::Call call(*packed, batch);
    for (size_t input = 0; input < program.input_count(); ++input) {
        const Value& value = program.values()[input];
        const auto& tensor = inputs[first_operand() + input];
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

}  // namespace ov_gru
