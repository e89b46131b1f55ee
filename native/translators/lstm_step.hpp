// One step of LSTMBlockCell, BlockLSTM or BlockLSTMV2, in plain operations.
//
//     [i, ci, f, o] = [x, h_prev] · w + b             BlockLSTMV2 has [i, f, ci, o]
//     i  = sigmoid(i + wci * cs_prev)
//     f  = sigmoid(f + forget_bias + wcf * cs_prev)
//     ci = tanh(ci)
//     cs = clip(ci * i + cs_prev * f)
//     o  = sigmoid(o + wco * cs)
//     co = tanh(cs)
//     h  = co * o
//
// LSTMCell has no peepholes, and clips the gates rather than cs. Fusion finds the steps that it can express.

#pragma once

#include "translators/common.hpp"

namespace ov_gru::lstm {

struct Operands {
    Value x, cs_prev, h_prev, w, wci, wcf, wco, b;
};

struct Attributes {
    explicit Attributes(const NodeContext& node);

    bool is_v2;
    ov::element::Type type;
    float forget_bias;
    float cell_clip;  // applies only above 0
    bool use_peephole;
};

struct Step {
    Value i, cs, f, o, ci, co, h;

    NamedOutputVector named() const {
        return {{"i", i}, {"cs", cs}, {"f", f}, {"o", o}, {"ci", ci}, {"co", co}, {"h", h}};
    }
};

// The node's last inputs, if their shapes fit each other. The last two of x's axes are its rows and its features.
Operands read_operands(const NodeContext& node, const Attributes& attributes, int64_t rank_of_x);

// x and the states may hold many steps, along a further axis in front.
Step spell_out(const Operands& in, const Attributes& attributes);

}  // namespace ov_gru::lstm
