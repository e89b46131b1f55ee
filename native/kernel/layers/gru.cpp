// The gated recurrent unit. A score for each step may scale its update gate, as in an AUGRU.
//
//     z, r = f(x·Wᵀ + h·Rᵀ + b)
//     c    = g(x·Wᵀ + r * (h·Rᵀ + b') + b)    reset after
//     c    = g(x·Wᵀ + (r * h)·Rᵀ + b)         reset before
//     h'   = z * h + (1 - z) * c

#include "kernel/steps.hpp"

namespace ov_gru::kernel {

struct GruForm {
    enum Scores { kNothing, kState, kCandidate };  // whose share a score scales
    static constexpr CellShape kResetAfter{3, 3, 1}, kResetBefore{3, 2, 1};

    Activation f, g;
    bool reset_after;
    Scores scores;
};

}  // namespace ov_gru::kernel

#if defined(OV_GRU_LANES)

#include "kernel/stepper.hpp"

namespace ov_gru::kernel {
namespace {

enum Gate : size_t { kZ, kR, kC };

template <bool ResetAfter>
struct GruCell : GruForm {
    static constexpr CellShape kShape = ResetAfter ? kResetAfter : kResetBefore;

    // Leaves the old state's share in place of z's sum.
    template <typename Step>
    void open_gates(const Step& step) const {
        step.for_each_block(f, [](auto block, auto f) {
            const Vector r = f(block.argument(kR));
            ResetAfter ? store(block.sum(kC), fused(r, load(block.sum(kC)), block.input(kC)))
                       : store(block.aside(), r * block.state());
            store(block.sum(kZ), f(block.argument(kZ)));
        });
        if (scores != kNothing) {
            step.for_each_block([of_state = scores == kState](auto block) {
                const Vector share = block.per_step() * load(block.sum(kZ));
                store(block.sum(kZ), of_state ? share : 1.0f - share);
            });
        }
    }

    template <typename Step>
    void finish(const Step& step) const {
        if constexpr (ResetAfter) {
            open_gates(step);
        }
        step.for_each_block(g, [](auto block, auto g) {
            const Vector z = load(block.sum(kZ)), c = g(ResetAfter ? load(block.sum(kC)) : block.argument(kC));
            store(block.next_state(), fused(1.0f - z, c, z * block.state()));
        });
    }
};

}  // namespace

template <>
void run_vectors<Stepping<GruForm>, kLanes>(const Stepping<GruForm>& job, Range phases) {
    job.form.reset_after ? run_phases(GruCell<true>{job.form}, job.part, phases)
                         : run_phases(GruCell<false>{job.form}, job.part, phases);
}

}  // namespace ov_gru::kernel

#else

#include "kernel/recurrence.hpp"

namespace ov_gru::kernel {
namespace {

class Gru : public RecurrenceOf<GruForm> {
public:
    Gru(Statement& statement, bool reset_after)
        : RecurrenceOf(statement, reset_after ? GruForm::kResetAfter : GruForm::kResetBefore) {
        form_ = {statement.activation("f"), statement.activation("g"), reset_after, GruForm::kNothing};
        if ((per_step_ = statement.operand("score", statement.shape_with(1)))) {
            form_.scores = statement.choice<GruForm::Scores>(
                "scores", {{"state", GruForm::kState}, {"candidate", GruForm::kCandidate}});
        }
        if (reset_after) {
            recurrent_bias_ = statement.tensor("Rb", units());
        }
    }

    // With gates from 0 to 1, each step is a blend of the state with the candidate.
    void pack(const Pools& pools) override {
        const bool blends = (form_.f == Activation::kSigmoid || form_.f == Activation::kHardSigmoid) && !per_step_;
        pack_gates(pools, blends && is_bounded(form_.g), recurrent_bias_);
    }

private:
    std::optional<Tensor> recurrent_bias_;
};

}  // namespace

std::unique_ptr<Layer> read_gru(Statement& statement) {
    return std::make_unique<Gru>(statement, statement.choice<bool>("reset", {{"before", false}, {"after", true}}));
}

}  // namespace ov_gru::kernel

#endif
