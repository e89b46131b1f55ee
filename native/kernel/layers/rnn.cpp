// The simple recurrent layer.
//
//     h' = f(x·Wᵀ + h·Rᵀ + b)

#include "kernel/steps.hpp"

namespace ov_gru::kernel {

struct RnnForm {
    static constexpr CellShape kShape{1, 1, 1};

    Activation f;
};

}  // namespace ov_gru::kernel

#if defined(OV_GRU_LANES)

#include "kernel/stepper.hpp"

namespace ov_gru::kernel {
namespace {

struct RnnCell : RnnForm {
    template <typename Step>
    void finish(const Step& step) const {
        step.for_each_block(f, [](auto block, auto f) { store(block.next_state(), f(block.argument(0))); });
    }
};

}  // namespace

template <>
void run_vectors<Stepping<RnnForm>, kLanes>(const Stepping<RnnForm>& job, Range phases) {
    run_phases(RnnCell{job.form}, job.part, phases);
}

}  // namespace ov_gru::kernel

#else

#include "kernel/recurrence.hpp"

namespace ov_gru::kernel {
namespace {

class Rnn : public RecurrenceOf<RnnForm> {
public:
    explicit Rnn(Statement& statement) : RecurrenceOf(statement, RnnForm::kShape) {
        form_ = {statement.activation("f")};
    }

    void pack(const Pools& pools) override { pack_gates(pools, is_bounded(form_.f)); }
};

}  // namespace

std::unique_ptr<Layer> read_rnn(Statement& statement) {
    return std::make_unique<Rnn>(statement);
}

}  // namespace ov_gru::kernel

#endif
