// Parts and copies of values, outside the vector code.

#pragma once

#include <algorithm>

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

inline View steps_of(const View& view, Range steps) {
    float* data = view.data ? view.data + steps.begin * view.step_stride : nullptr;
    return {data, steps.end - steps.begin, view.width, view.row_stride, view.step_stride};
}

// The same rows and steps, from `offset` on. An empty tensor has no data to point into.
inline View part_of(const View& whole, size_t offset, size_t width) {
    return {whole.data ? whole.data + offset : nullptr, whole.steps, width, whole.row_stride, whole.step_stride};
}

// Unless `to` has no data. Steps that `mask` leaves out become zeros.
inline void copy(const View& from, const View& to, size_t batch, const uint8_t* mask = nullptr) {
    for (size_t row = 0; to.data && row < batch; ++row) {
        for (size_t step = 0; step < from.steps; ++step) {
            float* place = to.data + row * to.row_stride + step * to.step_stride;
            if (mask && !mask[row * from.steps + step]) {
                std::fill_n(place, from.width, 0.0f);
            } else {
                std::copy_n(from.data + row * from.row_stride + step * from.step_stride, from.width, place);
            }
        }
    }
}

}  // namespace ov_gru::kernel
