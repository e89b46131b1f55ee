// The layout of cuDNN's parameter buffer.
//
// The buffer holds all matrices, then all biases. Each half goes by layer, then forward before backward, then the
// input's gates before the state's. A matrix is row-major [H, width]. The gates are r, z, h or i, f, c, o.

#pragma once

#include "translators/common.hpp"

namespace ov_gru::cudnn {

enum class Mode { kGru, kLstm, kTanh, kRelu };

// What the attributes, which the whole family shares, say of the network.
struct Kind {
    Mode mode;
    int64_t gates;
    int64_t directions;
};

struct Layout : Kind {
    int64_t layers;
    int64_t hidden;
    int64_t input_width;

    int64_t state_count() const { return layers * directions; }
    // The number of matrices, which is also the number of biases.
    int64_t matrix_count() const { return state_count() * 2 * gates; }
    int64_t size() const;
    // The shape of the matrix or bias at this position in the buffer.
    ov::Shape part_shape(int64_t position) const;
};

// As in "gru, layers=2, directions=1, units=6, input width=4".
std::ostream& operator<<(std::ostream& text, const Layout& layout);

// Refuses projections, whose layout is not confirmed.
Kind read_kind(const NodeContext& node);

// Refuses `skip_input`, whose layout is not confirmed, and an `auto_select` that may mean it.
void require_linear_input(const NodeContext& node, const ov::Dimension& input_width, const ov::Dimension& hidden);

struct Sizes {
    ov::Dimension layers, hidden, input_width;
};

// Whether a conversion can tell if the buffer has some given size.
bool is_measurable(const Value& buffer);

// One of the sizes may be unknown if `buffer` is measurable: the buffer grows with each, so only one value fits.
Layout make_layout(const NodeContext& node, const Kind& kind, const Sizes& sizes, const Value& buffer = {});

// Cuts the buffer into its matrices and biases, in the buffer's order.
ov::OutputVector split_buffer(const NodeContext& node, const Layout& layout, const Value& buffer);

}  // namespace ov_gru::cudnn
