// The job of a dense layer's vector code, which also makes a recurrence's projections ahead of it.

#pragma once

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// Some columns of y = f(x·Wᵀ + b + plus). Its range counts positions, which follow each other in y.
struct DenseJob {
    Sources x;
    Columns weights;
    View y;
    Range columns;
    Activation activation = Activation::kLinear;
    float* sums = nullptr;  // room for kMaxRows rows of the columns. Without it they are all of y, in whole vectors
    View plus{};            // added before f, if it has data
    bool is_awaited = false;
};

}  // namespace ov_gru::kernel
