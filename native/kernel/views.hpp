// Parts and copies of values, outside the vector code.

#pragma once

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// A view without data stays so.
inline View steps_of(View view, Range steps) {
    view.data = view.data ? at(view, {0, steps.begin}) : nullptr;
    view.steps = steps.end - steps.begin;
    return view;
}

// Unless `to` has no data. Its features follow each other.
void copy(View from, View to);

}  // namespace ov_gru::kernel
