// What the versions of GRUKernel that run a program share. They differ in the format of their weights.

#pragma once

#include "ops/kernel_op.hpp"
#include "ops/program_text.hpp"

namespace ov_gru {

class ProgramOp : public KernelOp {
public:
    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;

protected:
    explicit ProgramOp(ProgramText text = {}) : unparsed_(std::move(text)) {}

    virtual kernel::Format format() const = 0;
    // Gives a new node of this class the same program, and its inputs.
    std::shared_ptr<ov::Node> completed(std::shared_ptr<ProgramOp> clone, const ov::OutputVector& inputs) const;

private:
    struct Parsed {
        ProgramText text;
        kernel::Program program;
    };

    void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;
    kernel::Range weight_ports() const override;
    std::shared_ptr<const kernel::Network> pack(const ov::TensorVector& weights) const override;

    std::shared_ptr<const Parsed> parsed_;  // which clones share
    std::optional<ProgramText> unparsed_;
};

}  // namespace ov_gru
