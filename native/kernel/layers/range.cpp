// 0, 1, 2 and so on, for a size of the program.

#if !defined(OV_GRU_LANES)

#include <numeric>

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Counting : public Layer {
public:
    explicit Counting(Statement& statement) : y_(statement.gives("y", {statement.size("size")})) {
        require(statement.source_count() == 0, "no source");
    }

    Cost cost(const View* views) const override { return {views->width}; }
    Reach reach() const override { return Reach::kAllSteps; }
    size_t threads_used(const View*, size_t) const override { return 1; }

    void run(const Task& task) const override {
        if (const View& y = task.views[y_]; y.data) {
            std::iota(y.data, y.data + checked_width(y.width), 0);
        }
    }

private:
    const Slot y_;
};

}  // namespace

std::unique_ptr<Layer> read_range(Statement& statement) {
    return std::make_unique<Counting>(statement);
}

}  // namespace ov_gru::kernel

#endif
