// What the kernel's operations share: a program, its packed weights, and f32 arithmetic on tensors of any precision.
//
// Under dynamic shapes the CPU device wraps each input in a Constant, clones the node and validates it twice, for every
// request. For a small GRU that costs as much as the recurrence. So inputs are few, and checks are cheap.

#pragma once

#include <memory>
#include <mutex>
#include <openvino/op/op.hpp>
#include <vector>

#include "kernel/network.hpp"

namespace ov_gru {

using kernel::ProgramText;

// Whether it is computed from constants alone.
bool is_constant(const ov::Output<ov::Node>& value);

void visit_program(ov::AttributeVisitor& visitor, ProgramText& text);

// Its first ports are the program's weights.
class KernelOp : public ov::op::Op {
public:
    bool visit_attributes(ov::AttributeVisitor& visitor) final;
    void validate_and_infer_types() final;
    bool has_evaluate() const final { return true; }
    bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const final;

    template <typename Operation>
    static std::shared_ptr<ov::Node> make(const ov::OutputVector& inputs, ProgramText text) {
        const std::shared_ptr<KernelOp> node = std::make_shared<Operation>();
        node->unparsed_ = std::move(text);
        return node->on(inputs);
    }

protected:
    // Checks the other ports, and sets the outputs' types.
    virtual void infer_types() = 0;
    // Sets the outputs' shapes and values. All floating-point tensors but the weights are f32.
    virtual void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const = 0;

    const kernel::Program& program() const { return parsed_->program; }
    size_t first_operand() const { return program().pool_sizes().size(); }
    // Constant weights are packed once.
    std::shared_ptr<const kernel::Network> network(const ov::TensorVector& inputs) const;
    // Gives a new node the same program, and its inputs.
    std::shared_ptr<ov::Node> completed(std::shared_ptr<KernelOp> clone, const ov::OutputVector& inputs) const;

    void check_operand_count(size_t count) const;
    void check_type(size_t port, bool fits, const char* expected) const;
    void check_real(size_t port) const;

private:
    struct Parsed {
        ProgramText text;
        kernel::Program program;
    };

    std::shared_ptr<ov::Node> on(const ov::OutputVector& inputs);
    void parse();
    void check_pool(size_t port, const ov::Shape& shape) const;
    bool has_same_weights() const;

    std::shared_ptr<const Parsed> parsed_;  // which clones share
    std::optional<ProgramText> unparsed_ = ProgramText{};

    mutable std::mutex mutex_;
    mutable std::shared_ptr<const kernel::Network> network_;
    mutable std::vector<std::weak_ptr<ov::Node>> packed_from_;
};

}  // namespace ov_gru
