#include "kernel/placement.hpp"

#include <algorithm>

#include "kernel/words.hpp"

namespace ov_gru::kernel {

bool Placement::Layout::is_in_order() const {
    size_t behind = 1;
    for (size_t axis = kMostAxes; axis-- > 0; behind *= sizes[axis]) {
        if (sizes[axis] > 1 && strides[axis] != ptrdiff_t(behind)) {
            return false;
        }
    }
    return true;
}

void Placement::place(const Program& program, const std::vector<int64_t>& sizes) {
    const size_t count = program.values().size();
    jobs.clear(), views.clear(), origins.clear();
    layouts_.resize(count), store_sizes.assign(count, 0), uses_.assign(count, {});
    for (const Output& output : program.outputs()) {
        uses_[output.value].is_output = uses_[output.value].is_read = true;
    }
    ValueId next = 0;
    for (size_t index = 0; index < program.lines().size(); ++index) {
        const Line& line = program.lines()[index];
        for (const ValueId last = *std::max_element(line.slots.begin(), line.slots.end()); next <= last; ++next) {
            lay_out(program, next, sizes);
            uses_[next].home = next;
            uses_[next].is_temporary = next >= line.first_result && !uses_[next].is_output;
        }
        if (!line.layer->only_copies() || !spares_the_copy(line)) {
            add_job(line, index);
        }
    }
    for (Origin& origin : origins) {
        origin.store = uses_[origin.store].home;
        uses_[origin.store].is_read |= !origin.is_result;
    }
    for (Origin& origin : origins) {
        origin.has_data &= uses_[origin.store].is_read;
    }
    for (Store store = 0; store < count; ++store) {
        store_sizes[store] = uses_[store].is_temporary && uses_[store].is_read ? layouts_[store].count : 0;
    }
}

void Placement::lay_out(const Program& program, ValueId id, const std::vector<int64_t>& sizes) {
    const Value& value = program.values()[id];
    const bool is_view = value.base != id;
    Layout& layout = layouts_[id] = {id, 0, {}, {}, 1};
    layout.sizes.fill(1);
    int64_t lowest = is_view ? sizes[value.offset] : 0, highest = lowest;
    for (size_t axis = value.shape.size(), place = kMostAxes - 1; axis-- > 0; --place) {
        const int64_t size = sizes[value.shape[axis]], stride = is_view ? sizes[value.strides[axis]] : layout.count;
        place -= value.shape.size() == 2 && axis == 0;  // it has rows, and one step
        layout.sizes[place] = size, layout.strides[place] = stride;
        layout.count = checked_product(layout.count, size);
        (stride < 0 ? lowest : highest) += checked_product(size - 1, stride);
    }
    if (is_view) {
        const Layout& base = layouts_[value.base];
        require(layout.count == 0 || (lowest >= 0 && highest < int64_t(base.count)),
                "inputs that are long enough for every position that the model takes");
        layout.store = base.store, layout.offset = layout.count == 0 ? 0 : base.offset + sizes[value.offset];
    }
}

// A copy of what is in order already stays where that is. For an output, what it copies is made there instead.
bool Placement::spares_the_copy(const Line& line) {
    const Layout& source = layouts_[line.slots[0]];
    Use& use = uses_[source.store];
    if (!source.is_in_order()) {
        return false;
    }
    if (Layout& result = layouts_[line.first_result]; !uses_[line.first_result].is_output) {
        result.store = source.store, result.offset = source.offset;
        return true;
    }
    if (!use.is_temporary || source.count != layouts_[source.store].count) {
        return false;
    }
    use.home = line.first_result, use.is_temporary = false;
    return true;
}

void Placement::add_job(const Line& line, size_t index) {
    Job job{index, line.layer.get(), {views.size(), views.size() + line.slots.size()}, {}, 1};
    const Layout& first = layouts_[line.slots[0]];
    for (size_t axis = 0; axis < kOuterAxes; ++axis) {
        job.repeats = checked_product(job.repeats, job.outer_sizes[axis] = first.sizes[axis]);
    }
    // Where it makes no difference, rows become steps: only those can follow another layer's in a pipeline.
    const bool swaps = line.layer->reach() == Reach::kOwnStep && first.sizes[kOuterAxes + 1] == 1;
    const size_t rows = kOuterAxes + swaps, steps = kOuterAxes + !swaps, width = kOuterAxes + 2;
    for (const ValueId value : line.slots) {
        const auto& [store, offset, sizes, strides, count] = layouts_[value];
        views.push_back({nullptr, sizes[rows], sizes[steps], sizes[width], strides[rows], strides[steps],
                         sizes[width] > 1 ? strides[width] : 1});
        origins.push_back({store, offset, {}, value >= line.first_result, count > 0});
        std::copy_n(strides.begin(), kOuterAxes, origins.back().outer_strides.begin());
    }
    jobs.push_back(job);
}

}  // namespace ov_gru::kernel
