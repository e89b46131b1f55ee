#include "kernel/views.hpp"

#include <algorithm>

namespace ov_gru::kernel {
namespace {

using Four __attribute__((vector_size(16), aligned(4))) = float;

// Four features of four steps, where the steps follow each other in `from`.
void transpose(const float* from, ptrdiff_t from_stride, float* to, ptrdiff_t to_stride) {
    const auto line = [=](ptrdiff_t index) { return *reinterpret_cast<const Four*>(from + index * from_stride); };
    const Four a = line(0), b = line(1), c = line(2), d = line(3);
    for (ptrdiff_t step = 0; step < 4; ++step) {
        *reinterpret_cast<Four*>(to + step * to_stride) = Four{a[step], b[step], c[step], d[step]};
    }
}

void copy_step(const float* from, ptrdiff_t stride, size_t count, float* to) {
    if (stride == 1) {
        std::copy_n(from, count, to);
    } else if (stride == 0) {
        std::fill_n(to, count, *from);
    } else {
        for (size_t unit = 0; unit < count; ++unit) {
            to[unit] = from[ptrdiff_t(unit) * stride];
        }
    }
}

void copy_positions(View from, View to) {
    if (from.row_stride == 1 && from.rows > 1) {
        for (View* view : {&from, &to}) {
            std::swap(view->rows, view->steps), std::swap(view->row_stride, view->step_stride);
        }
    }
    if (from.step_stride == ptrdiff_t(from.width) * from.stride && to.step_stride == ptrdiff_t(from.width)) {
        from.width *= from.steps, from.steps = std::min<size_t>(from.steps, 1);
    }
    const size_t turned_steps = from.step_stride == 1 && from.stride > 1 ? from.steps / 4 * 4 : 0;
    const size_t turned_units = from.width / 4 * 4;
    for (size_t row = 0; row < from.rows; ++row) {
        for (size_t step = 0; step < from.steps; ++step) {
            const float* source = at(from, {row, step});
            float* place = at(to, {row, step});
            for (size_t unit = 0; step < turned_steps && step % 4 == 0 && unit < turned_units; unit += 4) {
                transpose(source + unit * from.stride, from.stride, place + unit, to.step_stride);
            }
            if (const size_t done = step < turned_steps ? turned_units : 0; done < from.width) {
                copy_step(source + ptrdiff_t(done) * from.stride, from.stride, from.width - done, place + done);
            }
        }
    }
}

}  // namespace

void copy(const View& from, const View& to) {
    if (to.data && from.width > 0) {
        positions_of(from) == 1 ? copy_step(from.data, from.stride, from.width, to.data) : copy_positions(from, to);
    }
}

}  // namespace ov_gru::kernel
