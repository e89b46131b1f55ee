// One number for all steps of each feature, or for all features of each step. Over views that overlap it is a pool.

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// Its range counts the positions of y.
struct ReduceJob {
    enum Kind { kSum, kMean, kMax, kMin, kArgmax, kArgmin };

    Kind kind;
    bool over_steps;
    View x, times, y;  // `times` may have no data
};

}  // namespace ov_gru::kernel

#if defined(OV_GRU_LANES)

#include "kernel/functions.hpp"

namespace ov_gru::kernel {
namespace {

enum Factor { kNone, kOfElement, kOfPosition };

template <Factor Times>
Vector weighted(const float* x, const float* times, size_t unit, size_t count) {
    const Vector own = load_first(x + unit, count);
    return Times == kNone ? own : Times == kOfPosition ? own * *times : own * load_first(times + unit, count);
}

// The first place that has the extreme, or NaN.
float place_of(Vector extreme, const float* x, size_t width) {
    const auto places = [=](size_t unit, size_t count) {
        const Vector own = load_first(x + unit, count), place = __builtin_convertvector(lane_numbers(), Vector);
        return (own == extreme) | (own != own) ? place + float(unit) : splat(kInfinity);
    };
    return fold_row(width, kInfinity, places, [](Vector a, Vector b) { return a < b ? a : b; })[0];
}

template <Factor Times, typename Combine>
void over_width(const ReduceJob& job, Range range, float neutral, const Combine& combine) {
    const size_t width = job.x.width;
    Position position = position_in(job.y, range.begin);
    for (size_t index = range.begin; index < range.end; ++index, position = after(position, job.y)) {
        const float *x = at(job.x, position), *times = Times == kNone ? nullptr : at(job.times, position);
        const Vector total = fold_row(
            width, neutral, [=](size_t unit, size_t count) { return weighted<Times>(x, times, unit, count); }, combine);
        *at(job.y, position) = job.kind >= ReduceJob::kArgmax ? place_of(total, x, width)
                               : job.kind == ReduceJob::kMean ? total[0] / width
                                                              : total[0];
    }
}

template <size_t Count>
struct Vectors {
    Vector of[Count];
};

template <size_t Count, typename Make>
Vectors<Count> vectors_of(const Make& make) {
    Vectors<Count> made;
#pragma GCC unroll 4
    for (size_t index = 0; index < Count; ++index) {
        made.of[index] = make(index);
    }
    return made;
}

// Of `Count` vectors of a row, which have `lanes` each.
template <size_t Count, Factor Times, typename Combine>
[[gnu::always_inline]] inline void over_steps(const ReduceJob& job, size_t row, size_t unit, size_t lanes,
                                              float neutral, const Combine& combine) {
    const auto at_step = [&, row, unit, lanes](size_t step) {
        const float *x = at(job.x, {row, step}), *times = Times == kNone ? nullptr : at(job.times, {row, step});
        return vectors_of<Count>([=](size_t index) { return weighted<Times>(x, times, unit + index * kLanes, lanes); });
    };
    const auto combine_all = [&](const Vectors<Count>& a, const Vectors<Count>& b) {
        return vectors_of<Count>([&](size_t index) { return combine(a.of[index], b.of[index]); });
    };
    const auto start = vectors_of<Count>([=](size_t) { return splat(neutral); });
    const auto totals = fold({0, job.x.steps}, start, at_step, combine_all);
#pragma GCC unroll 4
    for (size_t index = 0; index < Count; ++index) {
        const Vector total = job.kind == ReduceJob::kMean ? totals.of[index] / float(job.x.steps) : totals.of[index];
        store_first(at(job.y, {row, 0}) + unit + index * kLanes, total, lanes);
    }
}

template <Factor Times, typename Combine>
void reduce(const ReduceJob& job, Range range, float neutral, const Combine& combine) {
    if (!job.over_steps) {
        return over_width<Times>(job, range, neutral, combine);
    }
    for (size_t row = range.begin, unit = 0; row < range.end; ++row, unit = 0) {
        for (; unit + 4 * kLanes <= job.x.width; unit += 4 * kLanes) {
            over_steps<4, Times>(job, row, unit, kLanes, neutral, combine);
        }
        for (; unit < job.x.width; unit += kLanes) {
            over_steps<1, Times>(job, row, unit, job.x.width - unit, neutral, combine);
        }
    }
}

}  // namespace

template <>
void run_vectors<ReduceJob, kLanes>(const ReduceJob& job, Range range) {
    if (job.kind == ReduceJob::kMax || job.kind == ReduceJob::kArgmax) {
        reduce<kNone>(job, range, -kInfinity, [](Vector a, Vector b) { return larger(a, b); });
    } else if (job.kind == ReduceJob::kMin || job.kind == ReduceJob::kArgmin) {
        reduce<kNone>(job, range, kInfinity, [](Vector a, Vector b) { return smaller(a, b); });
    } else if (!job.times.data) {
        reduce<kNone>(job, range, 0, plus);
    } else {
        job.times.stride == 0 ? reduce<kOfPosition>(job, range, 0, plus) : reduce<kOfElement>(job, range, 0, plus);
    }
}

}  // namespace ov_gru::kernel

#else

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Reduce : public Layer {
public:
    explicit Reduce(Statement& statement)
        : kind_(statement.choice<ReduceJob::Kind>("f", {{"sum", ReduceJob::kSum},
                                                        {"mean", ReduceJob::kMean},
                                                        {"max", ReduceJob::kMax},
                                                        {"min", ReduceJob::kMin},
                                                        {"argmax", ReduceJob::kArgmax},
                                                        {"argmin", ReduceJob::kArgmin}})),
          over_steps_(statement.choice<bool>("over", {{"width", false}, {"steps", true}})) {
        Shape shape = statement.shape();
        require(statement.source_count() == 1 && shape.size() >= (over_steps_ ? 3 : 1), "one source with that axis");
        require(kind_ < ReduceJob::kArgmax || !over_steps_, "places only over the width");
        times_ = kind_ <= ReduceJob::kMean ? statement.operand("times", shape, Stride::kOneOrZero) : std::nullopt;
        shape.end()[over_steps_ ? -2 : -1] = statement.number(1);
        y_ = statement.gives("y", shape);
    }

    Cost cost(const View* views) const override { return {4 * views->width}; }
    Reach reach() const override { return over_steps_ ? Reach::kAllSteps : Reach::kOwnStep; }

    void run(const Task& task) const override {
        const ReduceJob job{kind_, over_steps_, task.x.views[0], task.at_steps(times_),
                            steps_of(task.views[y_], over_steps_ ? Range{0, 1} : task.steps)};
        if (job.y.data && kind_ >= ReduceJob::kArgmax) {
            checked_width(job.x.width);
        }
        run_shared(task, job, job.y.data ? positions_of(job.y) : 0);
    }

private:
    const ReduceJob::Kind kind_;
    const bool over_steps_;
    std::optional<Slot> times_;
    Slot y_;
};

}  // namespace

std::unique_ptr<Layer> read_reduce(Statement& statement) {
    return std::make_unique<Reduce>(statement);
}

}  // namespace ov_gru::kernel

#endif
