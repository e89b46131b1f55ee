// Parts and copies of values, outside the vector code.

#pragma once

#include <algorithm>

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// A view without data stays so.
inline View steps_of(View view, Range steps) {
    view.data = view.data ? at(view, {0, steps.begin}) : nullptr;
    view.steps = steps.end - steps.begin;
    return view;
}

// Unless `to` has no data. Its features follow each other.
inline void copy(const View& from, const View& to) {
    for (size_t row = 0; to.data && from.width > 0 && row < from.rows; ++row) {
        for (size_t step = 0; step < from.steps; ++step) {
            const float* source = at(from, {row, step});
            float* place = at(to, {row, step});
            if (from.stride == 1) {
                std::copy_n(source, from.width, place);
                continue;
            }
            for (ptrdiff_t unit = 0; unit < ptrdiff_t(from.width); ++unit) {
                place[unit] = source[unit * from.stride];
            }
        }
    }
}

}  // namespace ov_gru::kernel
