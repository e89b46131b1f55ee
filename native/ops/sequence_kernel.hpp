// GRUSequenceKernel, version ov_gru_2: the kernel behind the ports of OpenVINO's GRUSequence, whose place it takes as
// IR is read. docs/operations.md specifies it. A model that is saved after that names it, so it never changes.

#pragma once

#include "ops/kernel_op.hpp"
#include "ops/variant_text.hpp"

namespace ov_gru::v2 {

class GRUSequenceKernel : public KernelOp {
public:
    OPENVINO_OP("GRUSequenceKernel", "ov_gru_2");

    GRUSequenceKernel() = default;
    GRUSequenceKernel(const ov::OutputVector& inputs, VariantText text);

    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;

private:
    struct Sizes;

    template <typename ShapeOf>
    Sizes infer_sizes(const ShapeOf& shape_of) const;

    void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;
    kernel::Range weight_ports() const override;
    std::shared_ptr<const kernel::Network> pack(const ov::TensorVector& weights) const override;

    VariantText text_;
    kernel::Variant variant_{};  // of the first direction
    size_t directions_ = 1;
};

}  // namespace ov_gru::v2
