// Tells sequence lengths that cut no row short.
//
// When there is no mask, Keras and tf.contrib give CudnnRNNV3 `tf.fill([N], tf.shape(x)[time_axis])`, and BlockLSTM
// that size itself. Such a node needs no masking or padding, which would cost speed.

#pragma once

#include "translators/common.hpp"

namespace ov_gru {

// True only if every length is sure to be the size of `x` along `time_axis`.
bool are_full_lengths(const Value& lengths, const Value& x, int64_t time_axis);

}  // namespace ov_gru
