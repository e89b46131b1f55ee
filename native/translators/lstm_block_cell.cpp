// LSTMBlockCell -> plain operations.
//
//     [i, ci, f, o] = [x, h_prev] · w + b
//     i  = sigmoid(i + wci * cs_prev)
//     f  = sigmoid(f + forget_bias + wcf * cs_prev)
//     ci = tanh(ci)
//     cs = clip(ci * i + cs_prev * f)
//     o  = sigmoid(o + wco * cs)
//     co = tanh(cs)
//     h  = co * o
//
// LSTMCell has no peepholes, and clips the gates rather than cs. Fusion finds the steps that it can express.

#include <openvino/op/clamp.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/sigmoid.hpp>
#include <openvino/op/split.hpp>
#include <openvino/op/tanh.hpp>

#include "translators/block_cell.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;

struct Operands {
    Value x, cs_prev, h_prev, w, wci, wcf, wco, b;
};

// With TensorFlow's defaults, which a SavedModel leaves out.
struct Attributes {
    explicit Attributes(const NodeContext& node)
        : type(node.get_attribute<ov::element::Type>("T")),
          forget_bias(node.get_attribute<float>("forget_bias", 1)),
          cell_clip(node.get_attribute<float>("cell_clip", 3)),
          use_peephole(node.get_attribute<bool>("use_peephole", false)) {}

    ov::element::Type type;
    float forget_bias;
    float cell_clip;  // applies only above 0
    bool use_peephole;
};

void require_shapes(const NodeContext& node, const Operands& in, bool use_peephole) {
    auto hidden = require_widths(
        node, {{"cs_prev", in.cs_prev, 2, 1}, {"h_prev", in.h_prev, 2, 1}, {"w", in.w, 2, 4}, {"b", in.b, 1, 4}});
    if (use_peephole) {
        hidden = require_widths(node, {{"wci", in.wci, 1, 1}, {"wcf", in.wcf, 1, 1}, {"wco", in.wco, 1, 1}}, hidden);
    }
    require_weight_rows(node, "w", in.w, in.x, hidden);
    require_state_rows(node, "cs_prev", in.cs_prev, in.x);
    require_state_rows(node, "h_prev", in.h_prev, in.x);
}

NamedOutputVector spell_out(const Operands& in, const Attributes& attributes) {
    const auto gate = [&](const Value& sum, const Value& peephole, const Value& state) {
        return make<v0::Sigmoid>(attributes.use_peephole ? make<v1::Add>(sum, make<v1::Multiply>(state, peephole))
                                                         : sum);
    };
    const auto sums = std::make_shared<v1::Split>(dense(in.x, in.h_prev, in.w, in.b), integer(1), 4);
    const auto forget_bias = scalar(attributes.type, attributes.forget_bias);

    const auto i = gate(sums->output(0), in.wci, in.cs_prev);
    const auto ci = make<v0::Tanh>(sums->output(1));
    const auto f = gate(make<v1::Add>(sums->output(2), forget_bias), in.wcf, in.cs_prev);
    auto cs = make<v1::Add>(make<v1::Multiply>(ci, i), make<v1::Multiply>(in.cs_prev, f));
    if (attributes.cell_clip > 0) {
        cs = make<v0::Clamp>(cs, -attributes.cell_clip, attributes.cell_clip);
    }
    const auto o = gate(sums->output(3), in.wco, cs);
    const auto co = make<v0::Tanh>(cs);
    return {{"i", i}, {"cs", cs}, {"f", f}, {"o", o}, {"ci", ci}, {"co", co}, {"h", make<v1::Multiply>(co, o)}};
}

}  // namespace

NamedOutputVector translate_lstm_block_cell(const NodeContext& node) {
    require_inputs(node, 8);
    const Operands in{node.get_input(0), node.get_input(1), node.get_input(2), node.get_input(3),
                      node.get_input(4), node.get_input(5), node.get_input(6), node.get_input(7)};
    const Attributes attributes(node);
    require_shapes(node, in, attributes.use_peephole);
    const auto outputs = spell_out(in, attributes);
    outputs.back().port.get_node()->set_friendly_name(node.get_name());
    return as_outputs_of(node, outputs);
}

}  // namespace ov_gru
