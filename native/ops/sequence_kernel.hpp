// GRUSequenceKernel: a program behind the ports of OpenVINO's sequence operations, whose place it takes as IR is read.
// docs/operations.md specifies it. A model that is saved after that names it, so it never changes.

#pragma once

#include "ops/kernel_op.hpp"

namespace ov_gru {

class GRUSequenceKernel : public KernelOp {
public:
    OPENVINO_OP("GRUSequenceKernel", "ov_gru_4");

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
        return completed(std::make_shared<GRUSequenceKernel>(), inputs);
    }

private:
    struct Sizes;

    template <typename ShapeOf>
    Sizes infer_sizes(const ShapeOf& shape_of) const;

    void infer_types() override;
    void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;
};

}  // namespace ov_gru
