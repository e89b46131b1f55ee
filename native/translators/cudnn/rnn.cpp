// CudnnRNN, CudnnRNNV2 and CudnnRNNV3 -> a chain of GRUSequence, LSTMSequence or RNNSequence.
//
//     input [T, N, I], input_h and input_c [L·D, N, H]  ->  output [T, N, D·H], output_h and output_c [L·D, N, H]
//
// V3 adds `sequence_lengths` [N], and with time_major=false swaps the first two axes of every shape.

#include <openvino/op/reshape.hpp>
#include <openvino/op/transpose.hpp>
#include <optional>

#include "translators/cudnn/full_lengths.hpp"
#include "translators/cudnn/padding.hpp"
#include "translators/translators.hpp"
#include "translators/unavailable.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;
using namespace cudnn;

struct Operands {
    Value x;
    State initial;
    Value params;
    std::optional<Value> lengths;
    bool time_major;

    int64_t time_axis() const { return time_major ? 0 : 1; }  // also the state's axis of layers
    int64_t batch_axis() const { return time_major ? 1 : 0; }
};

Operands read_operands(const NodeContext& node, const Kind& kind) {
    const bool has_lengths = node.get_op_type() == "CudnnRNNV3";
    require_inputs(node, has_lengths ? 5 : 4);
    return {node.get_input(0),
            {node.get_input(1), kind.mode == Mode::kLstm ? node.get_input(2) : Value()},
            node.get_input(3),
            has_lengths ? std::optional(node.get_input(4)) : std::nullopt,
            node.get_attribute<bool>("time_major", true)};
}

// No attribute holds the sizes: the operands' shapes do.
Layout read_layout(const NodeContext& node, const Kind& kind, const Operands& in) {
    const auto x = require_rank(node, "input", in.x, 3);
    auto state = require_rank(node, "input_h", in.initial.h, 3);
    if (in.initial.has_c()) {
        const auto h = state, c = require_rank(node, "input_c", in.initial.c, 3);
        require(node, ov::PartialShape::merge_into(state, c), "expected input_c to have the shape of input_h, ", h,
                ", got ", c);
    }
    const auto& batch = x[in.batch_axis()];
    require(node, batch.compatible(state[in.batch_axis()]), "expected one batch size on axis ", in.batch_axis(),
            " of input and input_h, got shapes ", x, " and ", state);
    if (in.lengths) {
        const auto lengths = require_rank(node, "sequence_lengths", *in.lengths, 1);
        require(node, batch.compatible(lengths[0]), "expected ", batch, " sequence_lengths, got ", lengths[0]);
    }

    const auto* cure = ". Give the model's inputs their shapes (--input)";
    require(node, x[2].is_static(), "the input width is unknown: input has shape ", x, cure);
    const auto& states = state[in.time_axis()];
    require(node, states.is_static() && state[2].is_static(),
            "the number of layers or of units is unknown: input_h has shape ", state, cure);
    require(node, states.get_length() % kind.directions == 0, "expected two states a layer on axis ", in.time_axis(),
            " of input_h, got shape ", state);
    return make_layout(node, kind, states.get_length() / kind.directions, state[2].get_length(), x[2].get_length());
}

// cuDNN drops out only between layers. `is_training` alone says nothing: Keras always sets it.
void require_no_dropout(const NodeContext& node, const Layout& layout) {
    const auto dropout = node.get_attribute<float>("dropout", 0);
    require(node, dropout == 0 || layout.layers == 1 || !node.get_attribute<bool>("is_training", true),
            "dropout=", dropout, " is active, because is_training=true. Export the model with training=False");
}

Value swap_leading_axes(const Value& value) {
    return make<v1::Transpose>(value, integers({1, 0, 2}));
}

// For time_major=false TensorFlow declares a state as [N, L·D, H], but hands cuDNN the same memory as [L·D, N, H].
// So that form is a reshape of the time-major one, not its transpose.
Value to_rows(const Value& state, const Layout& layout, bool time_major) {
    const auto count = layout.layers * layout.directions;
    if (time_major) {
        return swap_leading_axes(state);
    }
    return count == 1 ? state
                      : swap_leading_axes(make<v1::Reshape>(state, integers({count, -1, layout.hidden}), false));
}

Value from_rows(const Value& state, const Layout& layout, bool time_major) {
    const auto count = layout.layers * layout.directions;
    if (time_major) {
        return swap_leading_axes(state);
    }
    return count == 1 ? state
                      : make<v1::Reshape>(swap_leading_axes(state), integers({-1, count, layout.hidden}), false);
}

// Takes and returns TensorFlow's axes. Between them all is batch-major, as OpenVINO wants it.
LayerResult run_layers(const std::string& name, const Layout& layout, const ov::OutputVector& parts,
                       const Operands& in) {
    auto y = in.time_major ? swap_leading_axes(in.x) : in.x;
    std::optional<Padding> padding;
    if (in.lengths && !are_full_lengths(*in.lengths, in.x, in.time_axis())) {
        padding.emplace(*in.lengths, y);
    }
    auto states =
        split(in.initial.map([&](const Value& it) { return to_rows(it, layout, in.time_major); }), layout.layers);
    for (int64_t index = 0; index < layout.layers; ++index) {
        const auto layer = make_layer(name, layout, parts, index);
        const auto result = padding ? padding->run(layer, y, states[index]) : run(layer, y, states[index]);
        y = result.y;
        states[index] = result.state;
    }
    if (padding) {
        y = padding->clear(y);
    }
    return {in.time_major ? swap_leading_axes(y) : y,
            join(states).map([&](const Value& it) { return from_rows(it, layout, in.time_major); })};
}

ov::frontend::NamedOutput scratch(const NodeContext& node, const char* name, ov::element::Type type) {
    return {name,
            make<Unavailable>(type, refusal(node, "its output ", name, " is used, but it is cuDNN's private ",
                                            "scratch space for training. Choose the model's outputs (--output)"))};
}

}  // namespace

NamedOutputVector translate_cudnn_rnn(const NodeContext& node) {
    const auto kind = read_kind(node);
    const auto in = read_operands(node, kind);
    const auto layout = read_layout(node, kind, in);
    require_no_dropout(node, layout);
    const auto parts = split_buffer(node, layout, in.params);

    const auto [y, state] = run_layers(node.get_name(), layout, parts, in);
    y.get_node()->set_friendly_name(node.get_name());
    const auto type = y.get_element_type();
    NamedOutputVector outputs{{"output", y},
                              {"output_h", state.h},
                              {"output_c", state.has_c() ? state.c : scalar(type, 0)},  // TensorFlow leaves it unset
                              scratch(node, "reserve_space", type)};
    if (node.get_op_type() != "CudnnRNN") {
        outputs.push_back(scratch(node, "host_reserved", ov::element::i8));
    }
    return as_outputs_of(node, outputs);
}

}  // namespace ov_gru
