// GRUKernel, version ov_gru_3: as version 2, with weights in bf16 or int8. docs/operations.md specifies it.
//
// Saved IR names this operation by its version, so its inputs, attributes and results never change. Anything new
// needs a new version beside it.

#pragma once

#include "ops/program_op.hpp"

namespace ov_gru::v3 {

class GRUKernel : public ProgramOp {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_3");

    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;

private:
    kernel::Format format() const override { return format_; }

    std::string weight_format_;
    kernel::Format format_{};
};

}  // namespace ov_gru::v3
