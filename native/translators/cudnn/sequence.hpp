// One cuDNN layer as a GRUSequence, LSTMSequence or RNNSequence that runs every row to its end.

#pragma once

#include "translators/cudnn/layout.hpp"

namespace ov_gru::cudnn {

// One direction of one layer, in OpenVINO's gate order.
struct Weights {
    Value w;  // [G·H, I]
    Value r;  // [G·H, H]
    Value b;  // [G·H], or [4·H] for a GRU
};

// [N, D, H] each. Only an LSTM has `c`.
struct State {
    Value h, c;

    bool has_c() const { return c.get_node() != nullptr; }

    template <typename Function>
    State map(Function function) const {
        return {function(h), has_c() ? function(c) : Value()};
    }
};

struct Layer {
    std::string name;
    Mode mode;
    int64_t hidden;
    std::vector<Weights> directions;  // forward, then backward if there is one
};

struct LayerResult {
    Value y;  // [N, T, D·H]
    State state;
};

// Picks layer number `index` from the parts of the buffer.
Layer make_layer(const std::string& name, const Layout& layout, const ov::OutputVector& parts, int64_t index);

// `x` is [N, T, I].
LayerResult run(const Layer& layer, const Value& x, const State& initial);

// Joins states along their second axis.
State join(const std::vector<State>& states);

// Cuts a state into equal parts along its second axis.
std::vector<State> split(const State& state, size_t count);

// `state` where `has_steps` is true, else `initial`.
State state_or_initial(const Value& has_steps, const State& state, const State& initial);

}  // namespace ov_gru::cudnn
