// GRUKernel, version ov_gru_1: one direction of one GRU, behind a MatMul. docs/operations.md specifies it.
//
// Nothing writes it any more. Saved IR names it, so its inputs, attributes and results never change.

#pragma once

#include "ops/kernel_op.hpp"
#include "ops/variant_text.hpp"

namespace ov_gru::v1 {

class GRUKernel : public KernelOp {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_1");

    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;

private:
    void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;
    kernel::Range weight_ports() const override;
    std::shared_ptr<const kernel::Network> pack(const ov::TensorVector& weights) const override;

    VariantText text_;
    bool masked_ = false;
    kernel::Variant variant_{};  // what the text means
};

}  // namespace ov_gru::v1
