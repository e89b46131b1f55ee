// The job of a dense layer's vector code, which also makes a recurrence's projections ahead of it.

#pragma once

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// y = f(x·Wᵀ + b), into rows that are padded to whole vectors and follow each other. Its range counts the steps of all
// rows.
struct DenseJob {
    Sources x;
    Columns weights;
    View y;
    Activation activation = Activation::kLinear;
    bool softmax = false;
};

}  // namespace ov_gru::kernel
