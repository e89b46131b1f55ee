// The attributes that give a GRU's form, in the operations that hold just one. docs/operations.md specifies them.

#pragma once

#include <openvino/core/attribute_visitor.hpp>

#include "ops/words.hpp"

namespace ov_gru {

struct VariantText {
    std::string gate_activation, candidate_activation, reset, direction;

    void visit(ov::AttributeVisitor& visitor) {
        visitor.on_attribute("gate_activation", gate_activation);
        visitor.on_attribute("candidate_activation", candidate_activation);
        visitor.on_attribute("reset", reset);
        visitor.on_attribute("direction", direction);
    }

    // That of the first direction. Throws std::invalid_argument.
    kernel::Variant parse(size_t directions = 1) const {
        return {parse_activation("gate_activation", gate_activation),
                parse_activation("candidate_activation", candidate_activation), parse_reset_after(reset),
                directions == 1 && parse_reverse(direction), false};
    }
};

}  // namespace ov_gru
