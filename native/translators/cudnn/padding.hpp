// CudnnRNNV3's sequence lengths: each row is a run of steps, then padding.
//
// The sequence operations' own `sequence_lengths` is of no use. Under dynamic shapes the CPU device ignores it, and
// under static ones it leaves the native primitive. So in every mode each row runs forward through its padding,
// which comes too late to touch its steps, and h is read at the row's last step. The backward direction is a forward
// run over rows whose steps are reversed. An LSTM's c has no history to read from, so the padding holds it.

#pragma once

#include "translators/cudnn/sequence.hpp"

namespace ov_gru::cudnn {

class Padding {
public:
    // `lengths` is [N], and `x` is [N, T, I]. Lengths are clamped to 0..T.
    Padding(const Value& lengths, const Value& x);

    // Like cudnn::run. What the result's `y` holds in padded steps is undefined.
    LayerResult run(const Layer& layer, const Value& x, const State& initial) const;

    // Zeroes the padded steps of [N, T, any].
    Value clear(const Value& sequence) const;

private:
    LayerResult run_forward(const Layer& layer, const Value& x, const State& initial) const;
    Value with_hold_column(const Value& x) const;
    Value reverse(const Value& sequence) const;

    Value has_steps_;       // boolean [N, 1, 1]
    Value is_step_;         // boolean [N, T, 1]
    Value last_step_;       // [N, 1]
    Value reversed_steps_;  // [N, T]; padding keeps its place
};

}  // namespace ov_gru::cudnn
