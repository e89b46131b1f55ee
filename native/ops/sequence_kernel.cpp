#include "ops/sequence_kernel.hpp"

#include "ops/shapes.hpp"

namespace ov_gru {
namespace {

using kernel::Value;

enum Operand : size_t { kX, kLengths, kFirstStart };  // the program's inputs have the same order

// Each row's, as far as there are steps.
class Lengths {
public:
    Lengths(const ov::Tensor& tensor, size_t steps)
        : data_(tensor.data()), is_wide_(tensor.get_element_type() == ov::element::i64), steps_(steps) {}

    size_t operator[](size_t row) const {
        const int64_t length =
            is_wide_ ? static_cast<const int64_t*>(data_)[row] : static_cast<const int32_t*>(data_)[row];
        return std::clamp<int64_t>(length, 0, steps_);
    }

    // Empty if no row is cut short.
    std::vector<uint8_t> mask(size_t batch) const {
        std::vector<uint8_t> live;
        for (size_t row = 0; row < batch; ++row) {
            if ((*this)[row] < steps_) {
                live.resize(batch * steps_, true);
                std::fill_n(&live[row * steps_ + (*this)[row]], steps_ - (*this)[row], false);
            }
        }
        return live;
    }

private:
    const void* data_;
    bool is_wide_;
    size_t steps_;
};

// For each direction, the program starts each state from an input, and gives every step's h and each final state.
bool fits_the_ports(const kernel::Program& program, size_t directions, size_t states) {
    const auto& values = program.values();
    if (states == 0 || program.input_count() != kFirstStart + directions * states ||
        program.outputs().size() != directions * (1 + states)) {
        return false;
    }
    const size_t hidden = values[kFirstStart].width;
    bool fits = values[kX].kind == Value::kSteps && values[kLengths].kind == Value::kMask;
    for (size_t input = kFirstStart; input < program.input_count(); ++input) {
        fits &= values[input].kind == Value::kRows && values[input].width == hidden;
    }
    for (size_t output = 0; output < program.outputs().size(); ++output) {
        const auto& parts = program.outputs()[output];
        const auto kind = output % (1 + states) == 0 ? Value::kSteps : Value::kRows;
        fits &= parts.size() == 1 && values[parts[0]].kind == kind && values[parts[0]].width == hidden;
    }
    return fits;
}

}  // namespace

struct GRUSequenceKernel::Sizes {
    int64_t directions, hidden, width, batch = kUnknown, steps = kUnknown;
};

template <typename ShapeOf>
GRUSequenceKernel::Sizes GRUSequenceKernel::infer_sizes(const ShapeOf& shape_of) const {
    const auto& values = program().values();
    Sizes sizes{int64_t(program().lines().size()), int64_t(values[kFirstStart].width), int64_t(values[kX].width)};
    const auto check = [&](size_t operand, const char* expected, std::initializer_list<int64_t*> own) {
        const auto& shape = shape_of(first_operand() + operand);
        NODE_VALIDATION_CHECK(this, unify(shape, own), "expected ", expected, ", got ", shape);
    };
    check(kX, "X of shape [N,T,I]", {&sizes.batch, &sizes.steps, &sizes.width});
    check(kLengths, "lengths of shape [N]", {&sizes.batch});
    for (size_t start = kFirstStart; first_operand() + start < get_input_size(); ++start) {
        check(start, "an initial state of shape [N,D,H]", {&sizes.batch, &sizes.directions, &sizes.hidden});
    }
    return sizes;
}

void GRUSequenceKernel::infer_types() {
    const size_t directions = program().lines().size();
    const size_t states = (std::max<size_t>(program().input_count(), kFirstStart) - kFirstStart) / directions;
    NODE_VALIDATION_CHECK(this, fits_the_ports(program(), directions, states),
                          "expected a program with the ports of a sequence operation");
    check_operand_count(kFirstStart + states);
    for (size_t operand = 0, port = first_operand(); port < get_input_size(); ++operand, ++port) {
        const auto& type = get_input_element_type(port);
        operand == kLengths ? check_type(port, type == ov::element::i32 || type == ov::element::i64, "i32 or i64")
                            : check_real(port);
    }
    const auto sizes = infer_sizes([&](size_t port) -> const auto& { return get_input_partial_shape(port); });
    const auto& x = get_input_partial_shape(first_operand());
    const auto& type = get_input_element_type(first_operand());
    const auto batch = dimension_like(sizes.batch, x, 0);
    set_output_size(1 + states);
    set_output_type(0, type, {batch, sizes.directions, dimension_like(sizes.steps, x, 1), sizes.hidden});
    for (size_t port = 1; port <= states; ++port) {
        set_output_type(port, type, {batch, sizes.directions, sizes.hidden});
    }
}

void GRUSequenceKernel::compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    const auto sizes = infer_sizes([&](size_t port) -> const auto& { return inputs[port].get_shape(); });
    const size_t batch = sizes.batch, directions = sizes.directions, steps = sizes.steps, hidden = sizes.hidden;
    const ov::Tensor* operands = &inputs[first_operand()];
    set_shape(outputs[0], {batch, directions, steps, hidden});
    for (size_t port = 1; port < outputs.size(); ++port) {
        set_shape(outputs[port], {batch, directions, hidden});
    }
    // Of [N, D, count, H].
    const auto of_direction = [&](const ov::Tensor& tensor, size_t count, size_t direction) {
        const kernel::View all{floats(tensor), count, hidden, directions * count * hidden, hidden};
        return part_of(all, direction * count * hidden, hidden);
    };
    const Lengths lengths(operands[kLengths], steps);
    const auto mask = lengths.mask(batch);

    const auto packed = network(inputs);
    kernel::Network::Call call(*packed, batch);
    call.input(view_of(operands[kX], steps, sizes.width));
    call.mask(mask.empty() ? nullptr : mask.data());
    for (size_t direction = 0; direction < directions; ++direction) {
        call.output(of_direction(outputs[0], steps, direction));
        for (size_t state = 0; 1 + state < outputs.size(); ++state) {
            call.input(of_direction(operands[kFirstStart + state], 1, direction));
            call.output(of_direction(outputs[1 + state], 1, direction));
        }
    }
    call.run();

    // OpenVINO gives zeros where the kernel holds the states: past a row's length, and after a row without steps.
    for (size_t run = 0; run < batch * directions; ++run) {
        const size_t length = lengths[run / directions];
        std::fill_n(floats(outputs[0]) + (run * steps + length) * hidden, (steps - length) * hidden, 0.0f);
        for (size_t port = 1; length == 0 && port < outputs.size(); ++port) {
            std::fill_n(floats(outputs[port]) + run * hidden, hidden, 0.0f);
        }
    }
}

}  // namespace ov_gru
