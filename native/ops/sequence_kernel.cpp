#include "ops/sequence_kernel.hpp"

#include "ops/shapes.hpp"

namespace ov_gru::v2 {
namespace {

enum InputPort : size_t { kX, kInitialState, kLengths, kInputWeights, kRecurrentWeights, kBiases, kInputCount };
enum OutputPort : size_t { kEveryStep, kFinalState };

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

}  // namespace

struct GRUSequenceKernel::Sizes {
    int64_t batch = kUnknown, steps = kUnknown, width = kUnknown, hidden = kUnknown;
};

template <typename ShapeOf>
GRUSequenceKernel::Sizes GRUSequenceKernel::infer_sizes(const ShapeOf& shape_of) const {
    Sizes sizes;
    int64_t directions = directions_, gates = kUnknown, biases = kUnknown;
    const auto check = [&](size_t port, const char* expected, std::initializer_list<int64_t*> own) {
        NODE_VALIDATION_CHECK(this, unify(shape_of(port), own), "expected ", expected, ", got ", shape_of(port));
    };
    check(kRecurrentWeights, "R of shape [D,3H,H]", {&directions, &gates, &sizes.hidden});
    check(kInputWeights, "W of shape [D,3H,I]", {&directions, &gates, &sizes.width});
    check(kBiases, "B of shape [D,3H] or [D,4H]", {&directions, &biases});
    NODE_VALIDATION_CHECK(this,
                          sizes.width > 0 && sizes.hidden > 0 && gates == 3 * sizes.hidden &&
                              biases == (3 + variant_.reset_after) * sizes.hidden,
                          "expected W, R and B of static shapes that fit each other");
    check(kX, "X of shape [N,T,I]", {&sizes.batch, &sizes.steps, &sizes.width});
    check(kInitialState, "an initial state of shape [N,D,H]", {&sizes.batch, &directions, &sizes.hidden});
    check(kLengths, "lengths of shape [N]", {&sizes.batch});
    return sizes;
}

GRUSequenceKernel::GRUSequenceKernel(const ov::OutputVector& inputs, VariantText text) : text_(std::move(text)) {
    set_arguments(inputs);
    constructor_validate_and_infer_types();
}

bool GRUSequenceKernel::visit_attributes(ov::AttributeVisitor& visitor) {
    text_.visit(visitor);
    return true;
}

void GRUSequenceKernel::validate_and_infer_types() {
    check_input_count(kInputCount, kInputCount);
    for (const size_t port : {kX, kInitialState, kInputWeights, kRecurrentWeights, kBiases}) {
        check_real(port);
    }
    const auto& lengths = get_input_element_type(kLengths);
    NODE_VALIDATION_CHECK(this, lengths == ov::element::i32 || lengths == ov::element::i64,
                          "expected lengths of type i32 or i64, got ", lengths);
    directions_ = text_.direction == "bidirectional" ? 2 : 1;
    check_parses([&] { variant_ = text_.parse(directions_); });
    const auto sizes = infer_sizes([&](size_t port) -> const auto& { return get_input_partial_shape(port); });
    const auto& x = get_input_partial_shape(kX);
    const ov::Dimension batch = dimension_like(sizes.batch, x, 0), directions = directions_;
    set_output_type(kEveryStep, get_input_element_type(kX),
                    {batch, directions, dimension_like(sizes.steps, x, 1), sizes.hidden});
    set_output_type(kFinalState, get_input_element_type(kX), {batch, directions, sizes.hidden});
    forget_network();  // the attributes may have changed
}

std::shared_ptr<ov::Node> GRUSequenceKernel::clone_with_new_inputs(const ov::OutputVector& inputs) const {
    return std::make_shared<GRUSequenceKernel>(inputs, text_);
}

void GRUSequenceKernel::compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const {
    const auto sizes = infer_sizes([&](size_t port) -> const auto& { return inputs[port].get_shape(); });
    const size_t batch = sizes.batch, steps = sizes.steps, hidden = sizes.hidden;
    set_shape(outputs[kEveryStep], {batch, directions_, steps, hidden});
    set_shape(outputs[kFinalState], {batch, directions_, hidden});
    // Of [N, D, count, H].
    const auto of_direction = [&](const ov::Tensor& tensor, size_t count, size_t direction) {
        const kernel::View all{floats(tensor), count, hidden, directions_ * count * hidden, hidden};
        return part_of(all, direction * count * hidden, hidden);
    };
    const Lengths lengths(inputs[kLengths], steps);
    const auto mask = lengths.mask(batch);

    const auto packed = network(inputs);
    kernel::Network::Call call(*packed, batch);
    call.input(view_of(inputs[kX], steps, sizes.width));
    call.mask(mask.empty() ? nullptr : mask.data());
    for (size_t direction = 0; direction < directions_; ++direction) {
        call.input(of_direction(inputs[kInitialState], 1, direction));
        call.output(of_direction(outputs[kEveryStep], steps, direction));
        call.output(of_direction(outputs[kFinalState], 1, direction));
    }
    call.run();

    // GRUSequence gives zeros where the kernel holds the state: past a row's length, and after a row without steps.
    for (size_t run = 0; run < batch * directions_; ++run) {
        const size_t length = lengths[run / directions_];
        std::fill_n(floats(outputs[kEveryStep]) + (run * steps + length) * hidden, (steps - length) * hidden, 0.0f);
        std::fill_n(floats(outputs[kFinalState]) + run * hidden, length == 0 ? hidden : 0, 0.0f);
    }
}

kernel::Range GRUSequenceKernel::weight_ports() const {
    return {kInputWeights, kInputCount};
}

std::shared_ptr<const kernel::Network> GRUSequenceKernel::pack(const ov::TensorVector& weights) const {
    using kernel::Value;
    const size_t width = weights[0].get_shape()[2], hidden = weights[1].get_shape()[2];
    const auto program = std::make_shared<kernel::Program>();
    kernel::Layer layer{kernel::Layer::kGru, {program->add_input(Value::kSteps, width)}, hidden, variant_};
    layer.mask = program->add_input(Value::kMask, 1);
    std::vector<kernel::ValueId> starts(directions_);
    std::generate(starts.begin(), starts.end(), [&] { return program->add_input(Value::kRows, hidden); });
    for (const auto start : starts) {
        layer.start = start;
        const auto every_step = program->add_layer(layer);
        program->add_output({every_step});
        program->add_output({every_step + 1});
        layer.variant.reverse = true;  // if there is a second direction
    }
    return std::make_shared<kernel::Network>(
        program, kernel::Weights{floats(weights[0]), floats(weights[1]), floats(weights[2])});
}

}  // namespace ov_gru::v2
