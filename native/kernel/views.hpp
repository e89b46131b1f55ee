// Parts and copies of values, outside the vector code.

#pragma once

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// A view without data stays so. It is made field by field: to copy one that was just changed stalls the processor.
inline View steps_of(const View& view, Range steps) {
    float* data = view.data ? at(view, {0, steps.begin}) : nullptr;
    return {data, view.rows, steps.end - steps.begin, view.width, view.row_stride, view.step_stride, view.stride};
}

inline constexpr View kNoView{};

// Unless `to` has no data. Its features follow each other.
void copy(const View& from, const View& to);

}  // namespace ov_gru::kernel
