// Its source, with zeros at masked steps.

#if !defined(OV_GRU_LANES)

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Blank : public Layer {
public:
    explicit Blank(Statement& statement)
        : width_(statement.width()), mask_(statement.mask("mask")), y_(statement.gives("y", width_)) {
        require(mask_ && statement.source_count() == 1, "one source and a mask");
    }

    Cost cost() const override { return {width_}; }
    Reach reach() const override { return Reach::kOwnStep; }
    void run(const Task& task) const override {
        copy(task.x.views[0], task.at_steps(y_), task.batch, task.mask(mask_));
    }

private:
    const size_t width_;
    const std::optional<ValueId> mask_;
    const ValueId y_;
};

}  // namespace

std::unique_ptr<Layer> read_blank(Statement& statement) {
    return std::make_unique<Blank>(statement);
}

}  // namespace ov_gru::kernel

#endif
