// GRUKernel, version ov_gru_2: GRUs and the small layers around them, as one node. docs/operations.md specifies it.
//
// Saved IR names this operation by its version, so its inputs, attributes and results never change. Anything new
// needs a new version beside it.

#pragma once

#include "ops/program_op.hpp"

namespace ov_gru::v2 {

class GRUKernel : public ProgramOp {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_2");

    GRUKernel() = default;
    GRUKernel(const ov::OutputVector& inputs, ProgramText text) : ProgramOp(std::move(text)) {
        set_arguments(inputs);
        constructor_validate_and_infer_types();
    }

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
        return completed(std::make_shared<GRUKernel>(), inputs);
    }

private:
    kernel::Format format() const override { return kernel::Format::kExact; }
};

}  // namespace ov_gru::v2
