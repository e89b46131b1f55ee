// Tells sequence lengths that cut no row short.
//
// Keras and tf.contrib give CudnnRNNV3 `tf.fill([N], tf.shape(x)[time_axis])` when there is no mask. Such a node
// needs no masking, and runs on the native primitive in any host.

#pragma once

#include "translators/common.hpp"

namespace ov_gru::cudnn {

// True only if every length is sure to be the size of `x` along `time_axis`.
bool are_full_lengths(const Value& lengths, const Value& x, int64_t time_axis);

}  // namespace ov_gru::cudnn
