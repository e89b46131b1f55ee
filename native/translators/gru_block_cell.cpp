// GRUBlockCell -> GRUCell.
//
//     [r, u] = sigmoid([x, h_prev] · w_ru + b_ru)
//     c      = tanh([x, r * h_prev] · w_c + b_c)
//     h      = u * h_prev + (1 - u) * c
//
// GRUCell yields only h. The gates are also spelled out beside it, and vanish where nothing consumes them.

#include <openvino/op/add.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/gru_cell.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/sigmoid.hpp>
#include <openvino/op/split.hpp>
#include <openvino/op/subtract.hpp>
#include <openvino/op/tanh.hpp>
#include <openvino/op/transpose.hpp>
#include <openvino/op/variadic_split.hpp>

#include "translators/block_cell.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;
using std::make_shared;

struct Operands {
    Value x, h_prev, w_ru, w_c, b_ru, b_c;
};

struct Gates {
    Value r, u, c;
};

// Returns the hidden size, as far as any operand tells it.
ov::Dimension require_shapes(const NodeContext& node, const Operands& in) {
    const auto hidden = require_widths(node, {{"h_prev", in.h_prev, 2, 1},
                                              {"w_c", in.w_c, 2, 1},
                                              {"b_c", in.b_c, 1, 1},
                                              {"w_ru", in.w_ru, 2, 2},
                                              {"b_ru", in.b_ru, 1, 2}});
    const auto x = require_rank(node, "x", in.x, 2);
    require_weight_rows(node, "w_ru", in.w_ru, x[1] + hidden);
    require_weight_rows(node, "w_c", in.w_c, x[1] + hidden);
    require_state_rows(node, "h_prev", in.h_prev, x[0]);
    return hidden;
}

Gates spell_out_gates(const Operands& in) {
    const auto r_u =
        make_shared<v1::Split>(make_shared<v0::Sigmoid>(dense(in.x, in.h_prev, in.w_ru, in.b_ru)), integer(1), 2);
    const auto reset_state = make_shared<v1::Multiply>(r_u->output(0), in.h_prev);
    return {r_u->output(0), r_u->output(1), make_shared<v0::Tanh>(dense(in.x, reset_state, in.w_c, in.b_c))};
}

// For a hidden size that is known only at run time, which GRUCell cannot take.
Value spell_out_blend(const Operands& in, const Gates& gates) {
    const auto kept = make_shared<v1::Multiply>(gates.u, in.h_prev);
    const auto replaced = make_shared<v1::Subtract>(gates.c, make_shared<v1::Multiply>(gates.u, gates.c));
    return make_shared<v1::Add>(kept, replaced);
}

// TensorFlow orders the gates r, u, c along `gate_axis`; OpenVINO wants u, r, c.
Value in_openvino_order(const Value& r_u, const Value& c, int64_t gate_axis) {
    const auto halves = make_shared<v1::Split>(r_u, integer(gate_axis), 2);
    return make_shared<v0::Concat>(ov::OutputVector{halves->output(1), halves->output(0), c}, gate_axis);
}

Value make_cell(const Operands& in, int64_t hidden) {
    const auto weights = make_shared<v1::Transpose>(in_openvino_order(in.w_ru, in.w_c, 1), integers({1, 0}));
    const auto w_r = make_shared<v1::VariadicSplit>(weights, integer(1), integers({-1, hidden}));
    return make_shared<v3::GRUCell>(in.x, in.h_prev, w_r->output(0), w_r->output(1),
                                    in_openvino_order(in.b_ru, in.b_c, 0), hidden);
}

}  // namespace

NamedOutputVector translate_gru_block_cell(const NodeContext& node) {
    require_inputs(node, 6);
    const Operands in{node.get_input(0), node.get_input(1), node.get_input(2),
                      node.get_input(3), node.get_input(4), node.get_input(5)};
    const auto hidden = require_shapes(node, in);
    const auto gates = spell_out_gates(in);
    const auto h = hidden.is_static() ? make_cell(in, hidden.get_length()) : spell_out_blend(in, gates);
    h.get_node()->set_friendly_name(node.get_name());
    return as_outputs_of(node, {{"r", gates.r}, {"u", gates.u}, {"c", gates.c}, {"h", h}});
}

}  // namespace ov_gru
