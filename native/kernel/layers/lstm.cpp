// Long short-term memory. The peepholes p are optional, and so is the clip.
//
//     forget, input = f(x·Wᵀ + h·Rᵀ + b + p * c)
//     c'            = clip(forget * c + input * g(x·Wᵀ + h·Rᵀ + b))
//     h'            = f(x·Wᵀ + h·Rᵀ + b + p * c') * s(slope · c')

#include "kernel/steps.hpp"

namespace ov_gru::kernel {

struct LstmForm {
    static constexpr CellShape kShape{4, 4, 2};

    Activation f, g, s;
    float clip, slope;
    const float* peepholes;  // of the forget, input and output gate, each padded to `stride`; or null
    size_t stride;
};

}  // namespace ov_gru::kernel

#if defined(OV_GRU_LANES)

#include "kernel/stepper.hpp"

namespace ov_gru::kernel {
namespace {

enum Gate : size_t { kForget, kInput, kCandidate, kOutput };

struct LstmCell : LstmForm {
    template <typename Step>
    void finish(const Step& step) const {
        if (peepholes) {
            peep(step, kForget, peepholes), peep(step, kInput, peepholes + stride);
        }
        step.for_each_block(f, [](auto block, auto f) {
            store(block.aside(), f(block.argument(kForget)) * load(block.aside()));
            store(block.sum(kInput), f(block.argument(kInput)));
        });
        step.for_each_block(g, [clip = clip](auto block, auto g) {
            const Vector c = fused(load(block.sum(kInput)), g(block.argument(kCandidate)), load(block.aside()));
            store(block.aside(), at_most(at_least(c, -clip), clip));
        });
        if (peepholes) {
            peep(step, kOutput, peepholes + 2 * stride);
        }
        step.for_each_block(f, [](auto block, auto f) { store(block.sum(kOutput), f(block.argument(kOutput))); });
        step.for_each_block(s, [slope = slope](auto block, auto s) {
            store(block.next_state(), load(block.sum(kOutput)) * s(slope * load(block.aside())));
        });
    }

    template <typename Step>
    static void peep(const Step& step, Gate gate, const float* weights) {
        step.for_each_block([=](auto block) {
            store(block.sum(gate), load(block.sum(gate)) + block.of_units(weights) * load(block.aside()));
        });
    }
};

}  // namespace

template <>
void run_vectors<Stepping<LstmForm>, kLanes>(const Stepping<LstmForm>& job, Range phases) {
    run_phases(LstmCell{job.form}, job.part, phases);
}

}  // namespace ov_gru::kernel

#else

#include <cmath>

#include "kernel/recurrence.hpp"

namespace ov_gru::kernel {
namespace {

class Lstm : public RecurrenceOf<LstmForm> {
public:
    explicit Lstm(Statement& statement) : RecurrenceOf(statement, LstmForm::kShape) {
        form_.f = statement.activation("f"), form_.g = statement.activation("g"), form_.s = statement.activation("s");
        form_.clip = statement.real("clip_c", INFINITY), form_.slope = statement.real("slope", 1);
        require(form_.clip > 0, "clip_c to be positive");
        if (statement.has("P")) {
            peepholes_ = statement.tensor("P", 3 * units());
        }
    }

    void pack(const Pools& pools) override {
        pack_gates(pools, is_bounded(form_.f) && is_bounded(form_.s));
        if (peepholes_) {
            form_.stride = padded_stride(units());
            std::fill_n(padded_.reserve(3 * form_.stride), 3 * form_.stride, 0.0f);
            for (size_t gate = 0; gate < 3; ++gate) {
                std::copy_n(peepholes_->in(pools) + gate * units(), units(), padded_.data() + gate * form_.stride);
            }
            form_.peepholes = padded_.data();
        }
    }

private:
    std::optional<Tensor> peepholes_;
    Buffer padded_;
};

}  // namespace

std::unique_ptr<Layer> read_lstm(Statement& statement) {
    return std::make_unique<Lstm>(statement);
}

}  // namespace ov_gru::kernel

#endif
