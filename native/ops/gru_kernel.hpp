// GRUKernel: recurrences and the small layers around them, as one node. docs/operations.md specifies it.
//
// Saved IR names this version, so what a program means never changes. A new layer or setting needs no other version.

#pragma once

#include "ops/kernel_op.hpp"

namespace ov_gru {

class GRUKernel : public KernelOp {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_4");

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
        return completed(std::make_shared<GRUKernel>(), inputs);
    }

private:
    void infer_types() override;
    void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;
};

}  // namespace ov_gru
