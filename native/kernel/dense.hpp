// A dense layer and its activation.

#pragma once

#include "kernel/projection.hpp"

namespace ov_gru::kernel {
namespace {  // one copy per instruction set

// The row has room for whole vectors.
inline void softmax(float* row, size_t width) {
    float largest = row[0], total = 0;
    for (size_t unit = 1; unit < width; ++unit) {
        largest = row[unit] > largest ? row[unit] : largest;
    }
    for (size_t unit = 0; unit < width; unit += kLanes) {
        const Vector x = load(row + unit) - largest;
        store(row + unit, x < -kSaturated ? Vector{} : exp_plus(x, 0));
    }
    for (size_t unit = 0; unit < width; ++unit) {
        total += row[unit];
    }
    for (size_t unit = 0; unit < width; unit += kLanes) {
        store(row + unit, load(row + unit) / total);
    }
}

inline void run_dense(const Dense& dense, Range range) {
    const size_t stride = dense.y.step_stride, steps = dense.y.steps;
    Position positions[kMaxRows], next{range.begin / steps, range.begin % steps};
    for (size_t first = range.begin, count; first < range.end; first += count) {
        count = next_tile(range.end - first, kMaxRows);
        for (size_t row = 0; row < count; ++row) {
            positions[row] = next;
            next = next.step + 1 < steps ? Position{next.row, next.step + 1} : Position{next.row + 1, 0};
        }
        float* y = dense.y.data + first * stride;
        project(dense.x, positions, count, dense.weights, stride / kLanes, y);
        with_function(dense.activation, [=](auto f) {
            for (size_t offset = 0; offset < count * stride; offset += kLanes) {
                store(y + offset, f(load(y + offset)));
            }
        });
        for (size_t row = 0; dense.activation == Activation::kSoftmax && row < count; ++row) {
            softmax(y + row * stride, dense.y.width);
        }
    }
}

}  // namespace
}  // namespace ov_gru::kernel
