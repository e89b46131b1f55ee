// The GRUKernel operation. docs/kernel.md specifies it.
//
// Saved IR names this operation by its version, so its inputs, attributes and results never change. Anything new
// needs a new version beside it.

#pragma once

#include <memory>
#include <mutex>
#include <openvino/op/op.hpp>
#include <string>

#include "kernel/recurrence.hpp"

namespace ov_gru {

class GRUKernel : public ov::op::Op {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_1");

    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;
    bool has_evaluate() const override { return true; }
    bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;

private:
    struct Attributes {
        std::string gate_activation;
        std::string candidate_activation;
        std::string reset;
        std::string direction;
        bool masked = false;
    };

    // The last packed weights, and the constant that they came from.
    struct Cache {
        std::mutex mutex;
        std::weak_ptr<ov::Node> source;
        std::shared_ptr<const kernel::Recurrence> recurrence;
    };

    std::shared_ptr<const kernel::Recurrence> packed(const ov::Tensor& weights) const;

    Attributes attributes_;
    kernel::Variant variant_{};  // what the attributes mean
    mutable Cache cache_;
};

}  // namespace ov_gru
