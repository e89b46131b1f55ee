// Softmax, its logarithm, and (x - mean) / sqrt(variance + epsilon), each over the features of a step.

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

// Its range counts positions.
struct NormaliseJob {
    enum Kind { kSoftmax, kLogSoftmax, kStandard };

    Kind kind;
    float epsilon;
    View x, y;
};

}  // namespace ov_gru::kernel

#if defined(OV_GRU_LANES)

#include "kernel/functions.hpp"

namespace ov_gru::kernel {
namespace {

void normalise(NormaliseJob::Kind kind, float epsilon, const float* x, float* y, size_t width) {
    const auto own = [=](size_t unit, size_t count) { return load_first(x + unit, count); };
    const auto write = [=](const auto& f) {
        for (size_t unit = 0; unit < width; unit += kLanes) {
            store_first(y + unit, f(unit, width - unit), width - unit);
        }
    };
    const Vector centre = kind == NormaliseJob::kStandard
                              ? fold_row(width, 0, own, plus) / float(width)
                              : fold_row(width, -kInfinity, own, [](Vector a, Vector b) { return larger(a, b); });
    const auto centred = [=](size_t unit, size_t count) { return own(unit, count) - centre; };
    if (kind == NormaliseJob::kStandard) {
        const auto squared = [=](size_t unit, size_t count) { return centred(unit, count) * centred(unit, count); };
        const float scale = 1 / __builtin_sqrtf(fold_row(width, 0, squared, plus)[0] / width + epsilon);
        return write([=](size_t unit, size_t count) { return centred(unit, count) * scale; });
    }
    const auto weight = [=](size_t unit, size_t count) {
        const Vector value = exp(centred(unit, count));
        return store_first(y + unit, value, count), value;
    };
    const Vector total = fold_row(width, 0, weight, plus);
    if (kind == NormaliseJob::kSoftmax) {
        return write([=](size_t unit, size_t count) { return load_first(y + unit, count) / total; });
    }
    write([=, shift = log(total)](size_t unit, size_t count) { return centred(unit, count) - shift; });
}

}  // namespace

template <>
void run_vectors<NormaliseJob, kLanes>(const NormaliseJob& job, Range range) {
    Position position = position_in(job.y, range.begin);
    for (size_t index = range.begin; index < range.end; ++index, position = after(position, job.y)) {
        normalise(job.kind, job.epsilon, at(job.x, position), at(job.y, position), job.y.width);
    }
}

}  // namespace ov_gru::kernel

#else

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Normalise : public Layer {
public:
    explicit Normalise(Statement& statement)
        : kind_(statement.choice<NormaliseJob::Kind>("f", {{"softmax", NormaliseJob::kSoftmax},
                                                           {"log_softmax", NormaliseJob::kLogSoftmax},
                                                           {"standard", NormaliseJob::kStandard}})),
          epsilon_(kind_ == NormaliseJob::kStandard ? statement.real("epsilon", 0) : 0),
          y_(statement.gives("y", statement.shape())) {
        require(statement.source_count() == 1, "one source");
    }

    Cost cost(const View* views) const override { return {400 + 8 * views->width}; }

    void run(const Task& task) const override {
        const NormaliseJob job{kind_, epsilon_, task.x.views[0], task.at_steps(y_)};
        run_shared(task, job, job.y.data ? positions_of(job.y) : 0);
    }

private:
    const NormaliseJob::Kind kind_;
    const float epsilon_;
    const Slot y_;
};

}  // namespace

std::unique_ptr<Layer> read_normalise(Statement& statement) {
    return std::make_unique<Normalise>(statement);
}

}  // namespace ov_gru::kernel

#endif
