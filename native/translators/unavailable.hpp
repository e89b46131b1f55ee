// An output that has no translation, and that fails a conversion only if the model's outputs depend on it.

#pragma once

#include <openvino/op/op.hpp>
#include <stdexcept>

namespace ov_gru {

// A translator cannot see who consumes its outputs, and a function may return one that its caller ignores. Constant
// folding visits just the nodes that are left once the whole model stands, so that is where this one objects.
class Unavailable : public ov::op::Op {
public:
    OPENVINO_OP("Unavailable", "ov_gru");

    Unavailable(ov::element::Type type, std::string refusal) : type_(type), refusal_(std::move(refusal)) {
        constructor_validate_and_infer_types();
    }

    void set_refusal(std::string refusal) { refusal_ = std::move(refusal); }

    void validate_and_infer_types() override { set_output_type(0, type_, ov::PartialShape::dynamic()); }

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector&) const override {
        return std::make_shared<Unavailable>(type_, refusal_);
    }

    bool can_constant_fold(const ov::OutputVector&) const override { return true; }

    bool constant_fold(ov::OutputVector&, const ov::OutputVector&) override { throw std::runtime_error(refusal_); }

private:
    ov::element::Type type_;
    std::string refusal_;
};

}  // namespace ov_gru
