// BlockLSTM and BlockLSTMV2 -> a Loop of plain operations, which fusion reads as it does any other.
//
// The loop gives only the states. The gates follow from those, for all steps at once, so that using one does not keep
// the loop from fusing. Past seq_len_max all outputs are zeros; TensorFlow sets only cs and h there.

#include <openvino/op/add.hpp>
#include <openvino/op/broadcast.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/greater.hpp>
#include <openvino/op/less.hpp>
#include <openvino/op/logical_or.hpp>
#include <openvino/op/loop.hpp>
#include <openvino/op/parameter.hpp>
#include <openvino/op/reduce_max.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/slice.hpp>
#include <openvino/op/squeeze.hpp>
#include <openvino/op/subtract.hpp>
#include <openvino/op/unsqueeze.hpp>

#include "translators/full_lengths.hpp"
#include "translators/lstm_step.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;
using std::make_shared;

constexpr auto kRange = "seq_len_max must lie between 0 and the number of steps of x";

// Numbers of steps are vectors of one element.
Value first_steps(const Value& sequence, const Value& count) {
    return make<v8::Slice>(sequence, integers({0}), count, integers({1}), integers({0}));
}

Value shape_of_steps(const Value& count, const Value& state) {
    return make<v0::Concat>(ov::OutputVector{count, sizes_of(state, {0, 1})}, 0);
}

// `count`, unless it is out of range. Then a broadcast fails, as TensorFlow does, and the error quotes its name.
Value checked(const NodeContext& node, const Value& count, const Value& x) {
    if (const auto constant = ov::as_type<v0::Constant>(node.get_input(0).get_node())) {
        const auto value = constant->cast_vector<int64_t>().at(0);
        const auto steps = require_rank(node, "x", x, 3)[0];
        require(node, value >= 0 && (steps.is_dynamic() || value <= steps.get_length()), kRange, ", got ", value,
                " for the shape ", x.get_partial_shape());
    }
    const auto is_outside =
        make<v1::LogicalOr>(make<v1::Less>(count, integer(0)), make<v1::Greater>(count, sizes_of(x, {0})));
    const auto size = make<v1::Add>(make<v0::Convert>(is_outside, ov::element::i64), integer(2));
    const auto twice = make<v3::Broadcast>(make<v0::Concat>(ov::OutputVector{count, count}, 0), size);
    twice.get_node()->set_friendly_name(node.get_name() + ": " + kRange);
    return make<v1::ReduceMax>(twice, integers({0}), /*keep_dims=*/true);
}

// cs and h after each of x's `count` steps.
std::pair<Value, Value> run_loop(const NodeContext& node, const lstm::Operands& in, const lstm::Attributes& attributes,
                                 const Value& count) {
    ov::ParameterVector parameters{make_shared<v0::Parameter>(ov::element::i64, ov::Shape{})};
    ov::OutputVector sources(1);
    const auto inner = [&](const Value& source) {
        sources.push_back(source);
        return parameters.emplace_back(make_shared<v0::Parameter>(attributes.type, source.get_partial_shape()));
    };
    const auto peephole = [&](const Value& source) { return attributes.use_peephole ? inner(source) : Value(); };
    const auto cs = inner(in.cs_prev), h = inner(in.h_prev);
    const auto x = make<v8::Gather>(inner(in.x), parameters.front(), integer(0));
    const auto step = lstm::spell_out(
        {x, cs, h, inner(in.w), peephole(in.wci), peephole(in.wcf), peephole(in.wco), inner(in.b)}, attributes);
    const auto goes_on = scalar(ov::element::boolean, 1);
    const auto cs_row = make<v0::Unsqueeze>(step.cs, integer(0)), h_row = make<v0::Unsqueeze>(step.h, integer(0));

    const auto trips = make<v0::Squeeze>(count, integer(0));
    const auto loop = make_shared<v5::Loop>(trips, make<v1::Greater>(trips, integer(0)));
    loop->set_function(make_shared<ov::Model>(ov::OutputVector{goes_on, step.cs, step.h, cs_row, h_row}, parameters));
    loop->set_special_body_ports({0, 0});
    loop->set_merged_input(cs, in.cs_prev, step.cs);
    loop->set_merged_input(h, in.h_prev, step.h);
    for (size_t index = 3; index < parameters.size(); ++index) {
        loop->set_invariant_input(parameters[index], sources[index]);
    }
    loop->set_friendly_name(node.get_name());

    // After no steps, the CPU device gives what the call before has left, with its batch. The optimiser would keep that
    // batch through a single Reshape.
    const auto every = [&](const Value& row, const Value& start) {
        const auto written = first_steps(loop->get_concatenated_slices(row, 0, 1, 1, -1, 0), count);
        return make<v1::Reshape>(make<v1::Reshape>(written, integers({-1}), false), shape_of_steps(count, start),
                                 false);
    };
    return {every(cs_row, in.cs_prev), every(h_row, in.h_prev)};
}

lstm::Step run(const NodeContext& node, lstm::Operands in, const lstm::Attributes& attributes, const Value& count) {
    const auto [cs, h] = run_loop(node, in, attributes, count);
    const auto before_each_step = [&](const Value& start, const Value& after) {
        return first_steps(make<v0::Concat>(ov::OutputVector{make<v0::Unsqueeze>(start, integer(0)), after}, 0), count);
    };
    in.cs_prev = before_each_step(in.cs_prev, cs);
    in.h_prev = before_each_step(in.h_prev, h);
    auto steps = lstm::spell_out(in, attributes);
    steps.cs = cs;
    steps.h = h;
    return steps;
}

}  // namespace

NamedOutputVector translate_block_lstm(const NodeContext& node) {
    require_inputs(node, 9);
    require_rank(node, "seq_len_max", node.get_input(0), 0);
    const lstm::Attributes attributes(node);
    auto in = lstm::read_operands(node, attributes, /*rank_of_x=*/3);
    const auto wanted = make<v0::Unsqueeze>(node.get_input(0), integer(0));
    if (are_full_lengths(node.get_input(0), in.x, 0)) {
        return as_outputs_of(node, run(node, in, attributes, wanted).named());
    }

    const auto total = sizes_of(in.x, {0});
    in.x = first_steps(in.x, checked(node, wanted, in.x));
    const auto count = sizes_of(in.x, {0});
    const auto rest =
        make<v3::Broadcast>(scalar(attributes.type, 0), shape_of_steps(make<v1::Subtract>(total, count), in.h_prev));
    auto outputs = run(node, in, attributes, count).named();
    for (auto& [name, port] : outputs) {  // the Reshape tells OpenVINO that the parts add up
        port = make<v1::Reshape>(make<v0::Concat>(ov::OutputVector{port, rest}, 0), shape_of_steps(total, in.h_prev),
                                 false);
    }
    return as_outputs_of(node, outputs);
}

}  // namespace ov_gru
