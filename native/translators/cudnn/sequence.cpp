#include "translators/cudnn/sequence.hpp"

#include <limits>
#include <openvino/op/add.hpp>
#include <openvino/op/broadcast.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/equal.hpp>
#include <openvino/op/greater.hpp>
#include <openvino/op/gru_sequence.hpp>
#include <openvino/op/lstm_sequence.hpp>
#include <openvino/op/maximum.hpp>
#include <openvino/op/minimum.hpp>
#include <openvino/op/pad.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/rnn_sequence.hpp>
#include <openvino/op/select.hpp>
#include <openvino/op/slice.hpp>
#include <openvino/op/split.hpp>
#include <openvino/op/squeeze.hpp>
#include <openvino/op/transpose.hpp>
#include <openvino/op/unsqueeze.hpp>

#include "conversion_notes.hpp"

namespace ov_gru::cudnn {
namespace {

using namespace ov::op;
using std::make_shared;

// Clips nothing, but keeps the CPU device off its native primitive, which ignores lengths under dynamic shapes. So the
// node is right in any host. Python respells it for the primitive: see sequences/lengths.py.
constexpr float kIdleClip = std::numeric_limits<float>::max();

// For each of OpenVINO's gates, its place in cuDNN's order.
std::vector<int64_t> gate_places(Mode mode) {
    switch (mode) {
        case Mode::kGru:
            return {1, 0, 2};  // z, r, h from r, z, h
        case Mode::kLstm:
            return {1, 0, 2, 3};  // f, i, c, o from i, f, c, o
        default:
            return {0};
    }
}

// `first` is the position in the buffer of this direction's first matrix.
Weights make_weights(const Layout& layout, const ov::OutputVector& parts, int64_t first) {
    ov::OutputVector w, r, b;
    for (const auto gate : gate_places(layout.mode)) {
        const auto of_input = first + gate, of_state = of_input + layout.gates;
        w.push_back(parts[of_input]);
        r.push_back(parts[of_state]);
        const auto& input_bias = parts[layout.matrix_count() + of_input];
        const auto& state_bias = parts[layout.matrix_count() + of_state];
        if (layout.mode == Mode::kGru && gate == 2) {  // the reset gate stands between the candidate's two biases
            b.insert(b.end(), {input_bias, state_bias});
        } else {
            b.push_back(make<v1::Add>(input_bias, state_bias));
        }
    }
    return {make<v0::Concat>(w, 0), make<v0::Concat>(r, 0), make<v0::Concat>(b, 0)};
}

Value stack(const Layer& layer, Value Weights::* member) {
    ov::OutputVector rows;
    for (const auto& direction : layer.directions) {
        rows.push_back(make<v0::Unsqueeze>(direction.*member, integer(0)));
    }
    return make<v0::Concat>(rows, 0);
}

std::shared_ptr<ov::Node> make_sequence(const Layer& layer, const Value& x, const State& initial, const Value& lengths,
                                        float clip) {
    const auto w = stack(layer, &Weights::w), r = stack(layer, &Weights::r), b = stack(layer, &Weights::b);
    const auto direction =
        layer.directions.size() == 2 ? RecurrentSequenceDirection::BIDIRECTIONAL : RecurrentSequenceDirection::FORWARD;
    using Names = std::vector<std::string>;
    const std::vector<float> none;
    switch (layer.mode) {
        case Mode::kGru:
            return make_shared<v5::GRUSequence>(x, initial.h, lengths, w, r, b, layer.hidden, direction,
                                                Names{"sigmoid", "tanh"}, none, none, clip,
                                                /*linear_before_reset=*/true);
        case Mode::kLstm:
            return make_shared<v5::LSTMSequence>(x, initial.h, initial.c, lengths, w, r, b, layer.hidden, direction,
                                                 none, none, Names{"sigmoid", "tanh", "tanh"}, clip);
        default:
            return make_shared<v5::RNNSequence>(x, initial.h, lengths, w, r, b, layer.hidden, direction,
                                                Names{layer.mode == Mode::kRelu ? "relu" : "tanh"}, none, none, clip);
    }
}

// [N, D, T, H] -> [N, T, D·H]
Value side_by_side(const Layer& layer, const Value& y) {
    if (layer.directions.size() == 1) {
        return make<v0::Squeeze>(y, integer(1));
    }
    return make<v1::Reshape>(make<v1::Transpose>(y, integers({0, 2, 1, 3})), integers({0, 0, 2 * layer.hidden}), true);
}

LayerResult run_node(const Layer& layer, const Value& x, const State& initial, const Value& lengths, float clip) {
    const auto sequence = make_sequence(layer, x, initial, lengths, clip);
    sequence->set_friendly_name(layer.name);
    return {side_by_side(layer, sequence->output(0)),
            {sequence->output(1), initial.has_c() ? sequence->output(2) : Value()}};
}

// Off its primitive, the CPU device fails with no steps and crashes with no rows. So an empty axis gets one position
// of zeros, which is cut off again.
LayerResult run_never_empty(const Layer& layer, const Value& x, const State& initial, const Value& lengths) {
    const auto filled = [&](const Value& value, size_t rank, const std::vector<int64_t>& axes) {
        const auto zeros = [](size_t count) { return integers(std::vector<int64_t>(count, 0)); };
        const auto missing = make<v0::Convert>(make<v1::Equal>(sizes_of(x, axes), integer(0)), ov::element::i64);
        return make<v12::Pad>(value, zeros(rank),
                              make<v0::Concat>(ov::OutputVector{missing, zeros(rank - axes.size())}, 0),
                              PadMode::CONSTANT);
    };
    const auto cut = [&](const Value& value, int64_t axis) {
        return make<v8::Slice>(value, integers({0}), sizes_of(x, {axis}), integers({1}), integers({axis}));
    };
    const auto [y, state] =
        run_node(layer, filled(x, 3, {0, 1}), initial.map([&](const Value& it) { return filled(it, 3, {0}); }),
                 filled(lengths, 1, {0}), kIdleClip);
    return {cut(cut(y, 0), 1), state.map([&](const Value& it) { return cut(it, 0); })};
}

State state_or(const Value& steps, const State& state, const State& if_empty) {
    const auto has_steps = make<v1::Greater>(steps, integer(0));
    return {make<v1::Select>(has_steps, state.h, if_empty.h),
            state.has_c() ? make<v1::Select>(has_steps, state.c, if_empty.c) : Value()};
}

}  // namespace

Layer make_layer(const std::string& name, const Layout& layout, const ov::OutputVector& parts, int64_t index) {
    Layer layer{name + "/layer_" + std::to_string(index), layout.mode, layout.hidden, {}};
    for (int64_t direction = 0; direction < layout.directions; ++direction) {
        const auto first = (index * layout.directions + direction) * 2 * layout.gates;
        layer.directions.push_back(make_weights(layout, parts, first));
    }
    return layer;
}

LayerResult run(const Layer& layer, const Value& x, const State& initial) {
    // The CPU device takes only this exact spelling for full lengths, which its native primitive needs.
    const auto steps = sizes_of(x, {1});
    auto result = run_node(layer, x, initial, make<v3::Broadcast>(steps, sizes_of(x, {0})), /*clip=*/0);
    const auto length = x.get_partial_shape()[1];
    if (length.is_dynamic() || length == 0) {  // a convolution's result may be empty in spite of its lower bound
        result.state = state_or(steps, result.state, initial);
    }
    return result;
}

LayerResult run(const Layer& layer, const Value& x, const State& initial, const Value& lengths, const State& if_empty) {
    const auto [y, state] =
        is_watched() ? run_node(layer, x, initial, lengths, kIdleClip) : run_never_empty(layer, x, initial, lengths);
    return {y, state_or(make<v0::Unsqueeze>(lengths, integers({1, 2})), state, if_empty)};
}

Value clamp_lengths(const Value& lengths, const Value& x) {
    const auto vector = make<v1::Reshape>(make<v0::Convert>(lengths, ov::element::i64), integers({-1}), false);
    return make<v1::Maximum>(make<v1::Minimum>(vector, sizes_of(x, {1})), integer(0));
}

State join(const std::vector<State>& states) {
    ov::OutputVector h, c;
    for (const auto& state : states) {
        h.push_back(state.h);
        c.push_back(state.c);
    }
    return {make<v0::Concat>(h, 1), states.front().has_c() ? make<v0::Concat>(c, 1) : Value()};
}

std::vector<State> split(const State& state, size_t count) {
    if (count == 1) {
        return {state};
    }
    const auto splits = state.map([&](const Value& whole) { return make<v1::Split>(whole, integer(1), count); });
    std::vector<State> parts;
    for (size_t index = 0; index < count; ++index) {
        parts.push_back(splits.map([&](const Value& first) { return first.get_node()->output(index); }));
    }
    return parts;
}

}  // namespace ov_gru::cudnn
