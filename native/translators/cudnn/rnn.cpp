// CudnnRNN, CudnnRNNV2 and CudnnRNNV3 -> a chain of GRUSequence, LSTMSequence or RNNSequence.
//
//     input [T, N, I], input_h and input_c [L·D, N, H]  ->  output [T, N, D·H], output_h and output_c [L·D, N, H]
//
// V3 adds `sequence_lengths` [N], and with time_major=false swaps the first two axes of every shape.

#include <openvino/op/convert.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/transpose.hpp>

#include "translators/cudnn/keras_mask.hpp"
#include "translators/cudnn/operands.hpp"
#include "translators/cudnn/sequence.hpp"
#include "translators/full_lengths.hpp"
#include "translators/translators.hpp"
#include "translators/unsized_variable.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;
using namespace cudnn;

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
    const auto count = layout.state_count();
    if (time_major) {
        return swap_leading_axes(state);
    }
    return count == 1 ? state
                      : swap_leading_axes(make<v1::Reshape>(state, integers({count, -1, layout.hidden}), false));
}

Value from_rows(const Value& state, const Layout& layout, bool time_major) {
    const auto count = layout.state_count();
    if (time_major) {
        return swap_leading_axes(state);
    }
    return count == 1 ? state
                      : make<v1::Reshape>(swap_leading_axes(state), integers({-1, count, layout.hidden}), false);
}

// Takes and returns TensorFlow's axes. Between them all is batch-major, as OpenVINO wants it.
// cuDNN ends a row of length 0 in zeros, where a Keras layer keeps its initial state.
LayerResult run_layers(const std::string& name, const Layout& layout, const ov::OutputVector& parts, const Operands& in,
                       bool is_keras) {
    auto y = in.time_major ? swap_leading_axes(in.x) : in.x;
    const bool padded = in.lengths && !are_full_lengths(*in.lengths, in.x, in.time_axis());
    const auto lengths = padded ? clamp_lengths(*in.lengths, y) : Value();
    auto states =
        split(in.initial.map([&](const Value& it) { return to_rows(it, layout, in.time_major); }), layout.layers);
    for (int64_t index = 0; index < layout.layers; ++index) {
        const auto layer = make_layer(name, layout, parts, index);
        const auto if_empty =
            states[index].map([&](const Value& it) { return is_keras ? it : scalar(it.get_element_type(), 0); });
        const auto result = padded ? run(layer, y, states[index], lengths, if_empty) : run(layer, y, states[index]);
        y = result.y;
        states[index] = result.state;
    }
    return {in.time_major ? swap_leading_axes(y) : y,
            join(states).map([&](const Value& it) { return from_rows(it, layout, in.time_major); })};
}

// Without an LSTM, output_c is a scalar that TensorFlow never writes. The frontend would drop a bare Constant from the
// model's outputs.
Value unset_c(ov::element::Type type) {
    return make<v0::Convert>(integer(0), type);
}

ov::frontend::NamedOutput scratch(const NodeContext& node, const char* name, ov::element::Type type) {
    return {name,
            make<Unavailable>(type, refusal(node, "its output ", name, " is used, but it is cuDNN's private ",
                                            "scratch space for training. Choose the model's outputs (--output)"))};
}

NamedOutputVector translate(const NodeContext& node) {
    const auto kind = read_kind(node);
    auto in = read_operands(node, kind);
    const auto layout = read_layout(node, kind, in);
    require_no_dropout(node, layout);
    const auto parts = split_buffer(node, layout, in.params);

    const auto mask = KerasMask::of(in);
    in.x = mask ? mask->gathered() : in.x;
    const auto [steps, state] =
        run_layers(node.get_name(), layout, parts, with_known_sizes(in, layout), mask.has_value());
    const auto y = mask ? mask->scattered(steps) : steps;
    y.get_node()->set_friendly_name(node.get_name());
    const auto type = y.get_element_type();
    NamedOutputVector outputs{{"output", y},
                              {"output_h", state.h},
                              {"output_c", state.has_c() ? state.c : unset_c(type)},
                              scratch(node, "reserve_space", type)};
    if (node.get_op_type() != "CudnnRNN") {
        outputs.push_back(scratch(node, "host_reserved", ov::element::i8));
    }
    return as_outputs_of(node, outputs);
}

}  // namespace

NamedOutputVector translate_cudnn_rnn(const NodeContext& node) {
    require_inputs(node, node.get_op_type() == "CudnnRNNV3" ? 5 : 4);
    try {
        return translate(node);
    } catch (const std::exception& refused) {
        // A buffer that stays unread objects before the frontend reports this node, and would hide the cause.
        if (const auto variable = UnsizedVariable::behind(node.get_input(3))) {
            variable->set_refusal(refused.what());
        }
        throw;
    }
}

}  // namespace ov_gru
