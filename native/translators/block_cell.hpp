// What the GRU and LSTM blocks share: dense layers over [x, h], whose columns are the gates side by side.

#pragma once

#include <initializer_list>
#include <openvino/op/add.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/matmul.hpp>

#include "translators/common.hpp"

namespace ov_gru {

// An operand whose last axis holds the hidden size once for each of `gates`.
struct GatedOperand {
    const char* name;
    Value value;
    int64_t rank;
    int64_t gates;
};

// The hidden size, as far as `hidden` or any operand tells it.
inline ov::Dimension require_widths(const NodeContext& node, std::initializer_list<GatedOperand> operands,
                                    ov::Dimension hidden = {}) {
    for (const auto& [name, value, rank, gates] : operands) {
        const auto shape = require_rank(node, name, value, rank);
        if (shape[rank - 1].is_static()) {
            const auto width = shape[rank - 1].get_length();
            require(node, width % gates == 0 && hidden.compatible(width / gates), "expected ", name, " to be ", gates,
                    " x ", hidden, " wide, got shape ", shape);
            hidden = width / gates;
        }
    }
    return hidden;
}

inline void require_weight_rows(const NodeContext& node, const char* name, const Value& weights,
                                const ov::Dimension& rows) {
    const auto shape = require_rank(node, name, weights, 2);
    require(node, shape[0].compatible(rows), "expected ", name, " to have ", rows,
            " rows, one for each column of x and h_prev, got shape ", shape);
}

inline void require_state_rows(const NodeContext& node, const char* name, const Value& state,
                               const ov::Dimension& rows) {
    const auto shape = require_rank(node, name, state, 2);
    require(node, shape[0].compatible(rows), "expected ", name, " to have ", rows, " rows, as x has, got shape ",
            shape);
}

// [x, h] · weights + bias
inline Value dense(const Value& x, const Value& h, const Value& weights, const Value& bias) {
    using namespace ov::op;
    return make<v1::Add>(make<v0::MatMul>(make<v0::Concat>(ov::OutputVector{x, h}, -1), weights), bias);
}

}  // namespace ov_gru
