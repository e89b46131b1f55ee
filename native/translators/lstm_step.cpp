#include "translators/lstm_step.hpp"

#include <openvino/op/clamp.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/sigmoid.hpp>
#include <openvino/op/split.hpp>
#include <openvino/op/tanh.hpp>

#include "translators/block_cell.hpp"

namespace ov_gru::lstm {

using namespace ov::op;

// With TensorFlow's defaults, which a SavedModel leaves out.
Attributes::Attributes(const NodeContext& node)
    : is_v2(node.get_op_type() == "BlockLSTMV2"),
      type(node.get_attribute<ov::element::Type>("T")),
      forget_bias(is_v2 ? 0 : node.get_attribute<float>("forget_bias", 1)),
      cell_clip(node.get_attribute<float>("cell_clip", is_v2 ? 0 : 3)),
      use_peephole(node.get_attribute<bool>("use_peephole", false)) {}

Operands read_operands(const NodeContext& node, const Attributes& attributes, int64_t rank_of_x) {
    const auto input = [&](int place) { return node.get_input(static_cast<int>(node.get_input_size()) - 8 + place); };
    const Operands in{input(0), input(1), input(2), input(3), input(4), input(5), input(6), input(7)};
    auto hidden = require_widths(
        node, {{"cs_prev", in.cs_prev, 2, 1}, {"h_prev", in.h_prev, 2, 1}, {"w", in.w, 2, 4}, {"b", in.b, 1, 4}});
    if (attributes.use_peephole) {
        hidden = require_widths(node, {{"wci", in.wci, 1, 1}, {"wcf", in.wcf, 1, 1}, {"wco", in.wco, 1, 1}}, hidden);
    }
    const auto x = require_rank(node, "x", in.x, rank_of_x);
    require_weight_rows(node, "w", in.w, x[rank_of_x - 1] + hidden);
    require_state_rows(node, "cs_prev", in.cs_prev, x[rank_of_x - 2]);
    require_state_rows(node, "h_prev", in.h_prev, x[rank_of_x - 2]);
    return in;
}

Step spell_out(const Operands& in, const Attributes& attributes) {
    const auto gate = [&](const Value& sum, const Value& peephole, const Value& state) {
        return make<v0::Sigmoid>(attributes.use_peephole ? make<v1::Add>(sum, make<v1::Multiply>(state, peephole))
                                                         : sum);
    };
    const auto sums = std::make_shared<v1::Split>(dense(in.x, in.h_prev, in.w, in.b), integer(-1), 4)->outputs();
    const auto forget_bias = scalar(attributes.type, attributes.forget_bias);

    const auto i = gate(sums[0], in.wci, in.cs_prev);
    const auto ci = make<v0::Tanh>(sums[attributes.is_v2 ? 2 : 1]);
    const auto f = gate(make<v1::Add>(sums[attributes.is_v2 ? 1 : 2], forget_bias), in.wcf, in.cs_prev);
    auto cs = make<v1::Add>(make<v1::Multiply>(ci, i), make<v1::Multiply>(in.cs_prev, f));
    if (attributes.cell_clip > 0) {
        cs = make<v0::Clamp>(cs, -attributes.cell_clip, attributes.cell_clip);
    }
    const auto o = gate(sums[3], in.wco, cs);
    const auto co = make<v0::Tanh>(cs);
    return {i, cs, f, o, ci, co, make<v1::Multiply>(co, o)};
}

}  // namespace ov_gru::lstm
