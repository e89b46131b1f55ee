// GRUKernel, version ov_gru_2: GRUs and the small layers around them, as one node. docs/operations.md specifies it.
//
// Saved IR names this operation by its version, so its inputs, attributes and results never change. Anything new
// needs a new version beside it.

#pragma once

#include "ops/kernel_op.hpp"
#include "ops/program_text.hpp"

namespace ov_gru::v2 {

class GRUKernel : public KernelOp {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_2");

    GRUKernel() = default;
    GRUKernel(const ov::OutputVector& inputs, ProgramText text);

    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;

private:
    struct Parsed {
        ProgramText text;
        kernel::Program program;
    };

    void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;
    kernel::Range weight_ports() const override;
    std::shared_ptr<const kernel::Network> pack(const ov::TensorVector& weights) const override;

    std::shared_ptr<const Parsed> parsed_;  // which clones share
    std::optional<ProgramText> unparsed_ = ProgramText{};
};

}  // namespace ov_gru::v2
