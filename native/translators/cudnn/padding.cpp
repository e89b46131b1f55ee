#include "translators/cudnn/padding.hpp"

#include <algorithm>
#include <openvino/op/concat.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/gather_nd.hpp>
#include <openvino/op/greater.hpp>
#include <openvino/op/less.hpp>
#include <openvino/op/maximum.hpp>
#include <openvino/op/minimum.hpp>
#include <openvino/op/range.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/select.hpp>
#include <openvino/op/shape_of.hpp>
#include <openvino/op/subtract.hpp>
#include <openvino/op/unsqueeze.hpp>

namespace ov_gru::cudnn {
namespace {

using namespace ov::op;

// Both the extra input of a padded step and its weight. The product saturates a gate, since the step's other inputs
// are 0 and |h| <= 1, and it is still finite in f16.
constexpr float kHold = 128;

// Row n of the result is sequence[n, steps[n, :]]. Not Gather, which crashes the CPU device at a static batch of 1.
Value pick(const Value& sequence, const Value& steps) {
    return make<v8::GatherND>(sequence, make<v0::Unsqueeze>(steps, integer(2)), /*batch_dims=*/1);
}

// One more input, which opens an LSTM's forget gate and shuts its input gate.
Weights with_hold_weights(Weights weights, size_t hidden) {
    std::vector<float> column(4 * hidden, 0);
    std::fill_n(column.begin(), hidden, kHold);
    std::fill_n(column.begin() + hidden, hidden, -kHold);
    const auto constant = v0::Constant::create(weights.w.get_element_type(), {column.size(), 1}, column);
    weights.w = make<v0::Concat>(ov::OutputVector{weights.w, constant}, 1);
    return weights;
}

}  // namespace

Padding::Padding(const Value& lengths, const Value& x) {
    const auto steps = make<v8::Gather>(make<v3::ShapeOf>(x), integer(1), integer(0));
    const auto column = make<v1::Reshape>(make<v0::Convert>(lengths, ov::element::i64), integers({-1, 1}), false);
    const auto length = make<v1::Minimum>(column, steps);
    const auto step = make<v4::Range>(integer(0), steps, integer(1), ov::element::i64);
    const auto is_step = make<v1::Less>(step, length);

    has_steps_ = make<v0::Unsqueeze>(make<v1::Greater>(length, integer(0)), integer(2));
    is_step_ = make<v0::Unsqueeze>(is_step, integer(2));
    last_step_ = make<v1::Maximum>(make<v1::Subtract>(length, integer(1)), integer(0));
    reversed_steps_ = make<v1::Select>(is_step, make<v1::Subtract>(last_step_, step), step);
}

LayerResult Padding::run(const Layer& layer, const Value& x, const State& initial) const {
    const bool holds = layer.mode == Mode::kLstm;
    const auto input = holds ? with_hold_column(x) : x;
    const auto one_way = [&](size_t direction, const char* suffix) {
        const auto& weights = layer.directions[direction];
        return Layer{layer.name + suffix,
                     layer.mode,
                     layer.hidden,
                     {holds ? with_hold_weights(weights, layer.hidden) : weights}};
    };
    if (layer.directions.size() == 1) {
        return run_forward(one_way(0, ""), input, initial);
    }
    const auto initials = split(initial, 2);
    const auto forward = run_forward(one_way(0, "/forward"), input, initials[0]);
    const auto backward = run_forward(one_way(1, "/backward"), reverse(input), initials[1]);
    return {make<v0::Concat>(ov::OutputVector{forward.y, reverse(backward.y)}, 2),
            join({forward.state, backward.state})};
}

// A Select and no product, because padding may hold NaN.
Value Padding::clear(const Value& sequence) const {
    return make<v1::Select>(is_step_, sequence, scalar(sequence.get_element_type(), 0));
}

LayerResult Padding::run_forward(const Layer& layer, const Value& x, const State& initial) const {
    const auto [y, state] = cudnn::run(layer, x, initial);
    return {y, state_or_initial(has_steps_, {pick(y, last_step_), state.c}, initial)};
}

Value Padding::with_hold_column(const Value& x) const {
    const auto type = x.get_element_type();
    const auto column = make<v1::Select>(is_step_, scalar(type, 0), scalar(type, kHold));
    return make<v0::Concat>(ov::OutputVector{clear(x), column}, 2);
}

Value Padding::reverse(const Value& sequence) const {
    return pick(sequence, reversed_steps_);
}

}  // namespace ov_gru::cudnn
