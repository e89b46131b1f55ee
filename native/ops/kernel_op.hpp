// What the kernel's operations share: packed weights, and f32 arithmetic on tensors of any precision.
//
// Under dynamic shapes the CPU device wraps each input in a Constant, clones the node and validates it twice, for every
// request. For a small GRU that costs as much as the recurrence. So inputs are few, and checks are cheap.

#pragma once

#include <memory>
#include <mutex>
#include <openvino/op/op.hpp>
#include <stdexcept>
#include <vector>

#include "kernel/network.hpp"

namespace ov_gru {

// Whether it is computed from constants alone.
bool is_constant(const ov::Output<ov::Node>& value);

class KernelOp : public ov::op::Op {
public:
    bool has_evaluate() const final { return true; }
    bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const final;

protected:
    // Sets the outputs' shapes and values. All floating-point tensors but the weights are f32.
    virtual void compute(ov::TensorVector& outputs, const ov::TensorVector& inputs) const = 0;
    virtual kernel::Range weight_ports() const = 0;
    // From the tensors of the weight ports, in f32.
    virtual std::shared_ptr<const kernel::Network> pack(const ov::TensorVector& weights) const = 0;

    // Constant weights are packed once.
    std::shared_ptr<const kernel::Network> network(const ov::TensorVector& inputs) const;
    void forget_network();

    void check_input_count(size_t least, size_t most) const;
    void check_real(size_t port) const;
    void check_int8(size_t port) const;
    void check_boolean(size_t port) const;

    // Runs what reads the attributes, and reports its objection as this node's.
    template <typename Parse>
    void check_parses(const Parse& parse) const try {
        parse();
    } catch (const std::invalid_argument& problem) {
        NODE_VALIDATION_CHECK(this, false, problem.what());
    }

private:
    bool has_same_weights() const;

    mutable std::mutex mutex_;
    mutable std::shared_ptr<const kernel::Network> network_;
    mutable std::vector<std::weak_ptr<ov::Node>> packed_from_;
};

}  // namespace ov_gru
