// One cuDNN layer as a GRUSequence, LSTMSequence or RNNSequence.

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

// Runs every row of `x`, which is [N, T, I], to its end.
LayerResult run(const Layer& layer, const Value& x, const State& initial);

// Runs each row for its length. Later steps give 0, and a row with no steps ends in `if_empty`.
LayerResult run(const Layer& layer, const Value& x, const State& initial, const Value& lengths, const State& if_empty);

// To 0..T, as `run` needs them.
Value clamp_lengths(const Value& lengths, const Value& x);

// Joins states along their second axis.
State join(const std::vector<State>& states);

// Cuts a state into equal parts along its second axis.
std::vector<State> split(const State& state, size_t count);

}  // namespace ov_gru::cudnn
