// Its sources one after the other along an axis. Of one source it is a copy, which puts a view's elements in order.

#if !defined(OV_GRU_LANES)

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Join : public Layer {
public:
    explicit Join(Statement& statement)
        : axis_(statement.has("along")
                    ? statement.choice<Axis>("along", {{"width", kWidth}, {"steps", kSteps}, {"rows", kRows}})
                    : kWidth),
          y_(statement.gives("y", statement.joined_shape(axis_))) {
        require(axis_ == kWidth || statement.shape().size() >= 3, "sources with rows and steps");
        statement.allow_any_stride();
    }

    Cost cost(const View* views) const override { return {2 * views[y_].width}; }
    Reach reach() const override { return axis_ == kWidth ? Reach::kOwnStep : Reach::kAllSteps; }
    size_t threads_used(const View*, size_t) const override { return 1; }
    bool only_copies() const override { return y_ == 1; }

    void run(const Task& task) const override {
        View y = axis_ == kWidth ? task.at_steps(y_) : task.views[y_];
        for (size_t source = 0; y.data && source < task.x.count; ++source) {
            const View& x = task.x.views[source];
            copy(x, y);
            y.data += axis_ == kWidth ? x.width : axis_ == kSteps ? x.steps * y.step_stride : x.rows * y.row_stride;
        }
    }

private:
    enum Axis { kWidth = 1, kSteps, kRows };  // from the end

    const Axis axis_;
    const Slot y_;
};

}  // namespace

std::unique_ptr<Layer> read_join(Statement& statement) {
    return std::make_unique<Join>(statement);
}

}  // namespace ov_gru::kernel

#endif
