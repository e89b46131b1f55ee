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

template <Factor Times, typename Combine>
void reduce(const ReduceJob job, Range range, float neutral, const Combine& combine) {
    constexpr size_t kShort = 16;

    const View &x = job.x, &y = job.y;
    const auto part = [&](Position position, size_t unit, size_t count) {
        const Vector own = load_first(at(x, position) + unit, count);
        return Times == kNone         ? own
               : Times == kOfPosition ? own * *at(job.times, position)
                                      : own * load_first(at(job.times, position) + unit, count);
    };
    const float divisor = job.kind != ReduceJob::kMean ? 1 : job.over_steps ? x.steps : x.width;
    const auto finished = [&](Vector total) { return job.kind == ReduceJob::kMean ? total / divisor : total; };
    Position position = position_in(y, range.begin);
    for (size_t index = range.begin; index < range.end; ++index, position = after(position, y)) {
        float* result = at(y, position);
        // A short window goes step by step along the width, which keeps the loop over few steps out of the way.
        const size_t swept = job.over_steps && x.steps > 0 && x.steps <= kShort ? x.width / kLanes * kLanes : 0;
        for (size_t step = 0; swept > 0 && step < x.steps; ++step) {
            for (size_t unit = 0; unit < swept; unit += kLanes) {
                const Vector own = part({position.row, step}, unit, kLanes);
                const Vector total = step == 0 ? own : combine(load(result + unit), own);
                store(result + unit, step + 1 == x.steps ? finished(total) : total);
            }
        }
        for (size_t unit = swept; job.over_steps && unit < x.width; unit += kLanes) {
            const auto at_step = [&](size_t step) { return part({position.row, step}, unit, x.width - unit); };
            store_first(result + unit, finished(fold({0, x.steps}, splat(neutral), at_step, combine)), x.width - unit);
        }
        if (!job.over_steps) {
            const auto at_unit = [&](size_t unit, size_t count) { return part(position, unit, count); };
            *result = finished(fold_row(x.width, neutral, at_unit, combine))[0];
        }
        if (job.kind >= ReduceJob::kArgmax) {  // the first that is the extreme, or NaN
            const float* row = at(x, position);
            size_t unit = 0;
            while (unit + 1 < x.width && row[unit] != *result && row[unit] == row[unit]) {
                ++unit;
            }
            *result = unit;
        }
    }
}

}  // namespace

template <>
void run_vectors<ReduceJob, kLanes>(const ReduceJob& job, Range range) {
    if (job.kind <= ReduceJob::kMean) {
        const auto sum = !job.times.data ? reduce<kNone, decltype(plus)>
                         : job.times.stride == 0 ? reduce<kOfPosition, decltype(plus)>
                                                 : reduce<kOfElement, decltype(plus)>;
        sum(job, range, 0, plus);
    } else if (job.kind == ReduceJob::kMax || job.kind == ReduceJob::kArgmax) {
        reduce<kNone>(job, range, -kInfinity, [](Vector a, Vector b) { return larger(a, b); });
    } else {
        reduce<kNone>(job, range, kInfinity, [](Vector a, Vector b) { return smaller(a, b); });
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
        const View x = task.x.views[0], y = over_steps_ ? task.views[y_] : task.at_steps(y_);
        if (y.data && kind_ >= ReduceJob::kArgmax) {
            checked_width(x.width);
        }
        run_shared(task, ReduceJob{kind_, over_steps_, x, task.at_steps(times_), y}, y.data ? positions_of(y) : 0);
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
