// Its source, which stands for integers. One that a float may have rounded is an error.

#if !defined(OV_GRU_LANES)

#include <cmath>

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Whole : public Layer {
public:
    explicit Whole(Statement& statement) : y_(statement.gives("y", statement.shape())) {
        require(statement.source_count() == 1, "one source");
        statement.allow_any_stride();
    }

    Cost cost(const View* views) const override { return {4 * views->width}; }
    size_t threads_used(const View*, size_t) const override { return 1; }

    void run(const Task& task) const override {
        if (const View y = task.at_steps(y_); y.data) {
            copy(task.x.views[0], y);
            require(std::all_of(y.data, y.data + positions_of(y) * y.width,
                                [](float number) { return std::abs(number) < kMostExact; }),
                    "integers below 16777216 in a loop. Convert the model with --target standard, which takes any.");
        }
    }

private:
    const Slot y_;
};

}  // namespace

std::unique_ptr<Layer> read_whole(Statement& statement) {
    return std::make_unique<Whole>(statement);
}

}  // namespace ov_gru::kernel

#endif
