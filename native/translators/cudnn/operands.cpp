#include "translators/cudnn/operands.hpp"

#include <openvino/op/parameter.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/transpose.hpp>

namespace ov_gru::cudnn {
namespace {

using namespace ov::op;

// Returns what input_h and input_c together say of a state's shape.
ov::PartialShape require_matching_shapes(const NodeContext& node, const Operands& in) {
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
    return state;
}

bool is_fed(const Value& value) {
    const auto node = value.get_node();
    return ov::is_type<v0::Parameter>(ov::is_type<v1::Transpose>(node) ? node->get_input_node_ptr(0) : node);
}

// A variable of a TF1 loop has no shape while the loop's body is translated. Its first value has one.
Value before_tf1_loops(Value value) {
    while (is(value, "Switch") || is(value, "Enter") ||
           (is(value, "Merge") && is(value.get_node()->input_value(0), "Enter"))) {
        value = value.get_node()->input_value(0);
    }
    return value;
}

}  // namespace

Operands read_operands(const NodeContext& node, const Kind& kind) {
    return {node.get_input(0),
            {node.get_input(1), kind.mode == Mode::kLstm ? node.get_input(2) : Value()},
            node.get_input(3),
            node.has_input(4) ? std::optional(node.get_input(4)) : std::nullopt,
            node.get_attribute<bool>("time_major", true)};
}

Layout read_layout(const NodeContext& node, const Kind& kind, const Operands& in) {
    auto state = require_matching_shapes(node, in);
    if (const auto on_entry = before_tf1_loops(in.initial.h).get_partial_shape(); on_entry.rank() == 3) {
        state[in.time_axis()] &= on_entry[in.time_axis()];
        state[2] &= on_entry[2];
    }
    const auto x = require_rank(node, "input", in.x, 3);
    require_rank(node, "params", in.params, 1);
    const auto &states = state[in.time_axis()], &hidden = state[2], &width = x[2];
    require(node, states.is_dynamic() || states.get_length() % kind.directions == 0,
            "expected two states a layer on axis ", in.time_axis(), " of input_h, got shape ", state);

    const bool solvable =
        is_measurable(in.params) && states.is_dynamic() + hidden.is_dynamic() + width.is_dynamic() == 1;
    const auto* cure = ". Give the model's inputs their shapes (--input)";
    require(node, width.is_static() || (solvable && !is_fed(in.x)), "the input width is unknown: input has shape ", x,
            cure);
    require(node, (states.is_static() && hidden.is_static()) || (solvable && !is_fed(in.initial.h)),
            "the number of layers or of units is unknown: input_h has shape ", state, cure);
    const auto layers = states.is_static() ? ov::Dimension(states.get_length() / kind.directions) : ov::Dimension();
    return make_layout(node, kind, {layers, hidden, width}, in.params);
}

Operands with_known_sizes(Operands in, const Layout& layout) {
    const auto sized = [](const Value& value, const ov::PartialShape& shape) {
        if (shape.relaxes(value.get_partial_shape())) {
            return value;
        }
        std::vector<int64_t> pattern;
        for (const auto& size : shape) {
            pattern.push_back(size.is_static() ? size.get_length() : 0);
        }
        return make<v1::Reshape>(value, integers(pattern), /*special_zero=*/true);
    };
    ov::PartialShape state{-1, -1, layout.hidden};
    state[in.time_axis()] = layout.state_count();
    in.x = sized(in.x, {-1, -1, layout.input_width});
    in.initial = in.initial.map([&](const Value& it) { return sized(it, state); });
    return in;
}

}  // namespace ov_gru::cudnn
