// GRUKernel: recurrences and the layers around them, as one node. docs/operations.md specifies it.
//
// Saved IR names this version, so what a program means never changes. A new layer or setting needs no other version.
//
// Under dynamic shapes the CPU device wraps each input in a Constant, clones the node and validates it twice, for every
// request. For a small GRU that costs as much as the recurrence. So inputs are few, and checks are cheap.

#pragma once

#include <memory>
#include <mutex>
#include <openvino/op/op.hpp>
#include <vector>

#include "kernel/call.hpp"

namespace ov_gru {

using kernel::ProgramText;

// Whether it is computed from constants alone.
bool is_constant(const ov::Output<ov::Node>& value);

void visit_program(ov::AttributeVisitor& visitor, ProgramText& text);

// Its first ports are the program's weights.
class GRUKernel : public ov::op::Op {
public:
    OPENVINO_OP("GRUKernel", "ov_gru_4");

    static std::shared_ptr<ov::Node> make(const ov::OutputVector& inputs, ProgramText text);

    bool visit_attributes(ov::AttributeVisitor& visitor) override;
    void validate_and_infer_types() override;
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;
    bool has_evaluate() const override { return true; }
    bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override;

private:
    struct Parsed {
        ProgramText text;
        kernel::Program program;
    };

    const kernel::Program& program() const { return parsed_->program; }
    size_t first_operand() const { return program().pool_sizes().size(); }
    std::shared_ptr<ov::Node> on(const ov::OutputVector& inputs);
    void parse();
    void infer_outputs();
    ov::element::Type real_type() const;
    void check_pool(size_t port, const ov::Shape& shape) const;
    void compute(kernel::Call& call, ov::TensorVector& outputs, const ov::TensorVector& inputs) const;

    // Constant weights are packed once, and each request takes over the call of one that has ended.
    std::unique_ptr<kernel::Call> take_call(const ov::TensorVector& inputs) const;
    void hand_back(std::unique_ptr<kernel::Call> call) const;
    bool has_same_weights() const;

    std::shared_ptr<const Parsed> parsed_;  // which clones share
    std::optional<ProgramText> unparsed_ = ProgramText{};

    mutable std::mutex mutex_;
    mutable std::shared_ptr<const kernel::Network> network_;
    mutable std::vector<std::weak_ptr<ov::Node>> packed_from_;
    mutable std::vector<std::unique_ptr<kernel::Call>> idle_;
};

}  // namespace ov_gru
