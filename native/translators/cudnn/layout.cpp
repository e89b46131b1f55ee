#include "translators/cudnn/layout.hpp"

#include <algorithm>
#include <array>
#include <openvino/op/reshape.hpp>
#include <openvino/op/variadic_split.hpp>

namespace ov_gru::cudnn {
namespace {

using namespace ov::op;

struct ModeEntry {
    const char* name;
    Mode mode;
    int64_t gates;
};

// In the order of Mode.
constexpr std::array<ModeEntry, 4> kModes{
    {{"gru", Mode::kGru, 3}, {"lstm", Mode::kLstm, 4}, {"rnn_tanh", Mode::kTanh, 1}, {"rnn_relu", Mode::kRelu, 1}}};

// Far beyond any trained network. They keep sizes inside int64, and a damaged file from filling the memory.
constexpr int64_t kMostLayers = 1 << 12;
constexpr int64_t kWidest = 1 << 22;

}  // namespace

int64_t Layout::size() const {
    const auto input_widths = input_width + (layers - 1) * directions * hidden;
    return directions * gates * hidden * (input_widths + layers * (hidden + 2));
}

ov::Shape Layout::part_shape(int64_t position) const {
    const auto rows = static_cast<size_t>(hidden);
    if (position >= matrix_count()) {
        return {rows};
    }
    const bool reads_state = position / gates % 2 == 1;
    const bool in_first_layer = position < directions * 2 * gates;
    return {rows, static_cast<size_t>(reads_state ? hidden : in_first_layer ? input_width : directions * hidden)};
}

std::ostream& operator<<(std::ostream& text, const Layout& layout) {
    return text << kModes[static_cast<size_t>(layout.mode)].name << ", layers=" << layout.layers
                << ", directions=" << layout.directions << ", units=" << layout.hidden
                << ", input width=" << layout.input_width;
}

// A SavedModel leaves out the attributes that have their default value.
Kind read_kind(const NodeContext& node) {
    const auto mode = node.get_attribute<std::string>("rnn_mode", "lstm");
    const auto entry = std::find_if(kModes.begin(), kModes.end(), [&](const auto& it) { return mode == it.name; });
    require(node, entry != kModes.end(), "expected rnn_mode gru, lstm, rnn_tanh or rnn_relu, got '", mode, "'");

    const auto direction = node.get_attribute<std::string>("direction", "unidirectional");
    require(node, direction == "unidirectional" || direction == "bidirectional",
            "expected direction unidirectional or bidirectional, got '", direction, "'");

    const auto projection = node.get_attribute<int64_t>("num_proj", 0);
    require(node, projection == 0, "num_proj=", projection,
            " is not supported: the place of the projection matrices in the buffer is not confirmed");
    return {entry->mode, entry->gates, direction == "bidirectional" ? 2 : 1};
}

void require_linear_input(const NodeContext& node, const ov::Dimension& input_width, const ov::Dimension& hidden) {
    const auto* unconfirmed = "skip_input is not supported: its buffer layout is not confirmed";
    const auto mode = node.get_attribute<std::string>("input_mode", "linear_input");
    require(node, mode != "skip_input", "input_mode ", unconfirmed);
    if (mode == "auto_select") {
        require(node, !input_width.compatible(hidden), "input_mode auto_select means skip_input when the input width (",
                input_width, ") equals the number of units (", hidden, "), and ", unconfirmed);
    } else {
        require(node, mode == "linear_input", "expected input_mode linear_input or auto_select, got '", mode, "'");
    }
}

Layout make_layout(const NodeContext& node, const Kind& kind, int64_t layers, int64_t hidden, int64_t input_width) {
    const Layout layout{kind, layers, hidden, input_width};
    require(node, std::min({layers, hidden, input_width}) > 0, "expected positive sizes, got ", layout);
    require(node, layers <= kMostLayers && std::max(hidden, input_width) <= kWidest, "expected at most ", kMostLayers,
            " layers and widths of at most ", kWidest, ", got ", layout);
    require_linear_input(node, input_width, hidden);
    return layout;
}

ov::OutputVector split_buffer(const NodeContext& node, const Layout& layout, const Value& buffer) {
    const auto found = require_rank(node, "params", buffer, 1)[0];
    require(node, found.compatible(layout.size()), "expected ", layout.size(), " values in params (", layout,
            "), found ", found);

    std::vector<int64_t> sizes(2 * layout.matrix_count());
    for (size_t position = 0; position < sizes.size(); ++position) {
        sizes[position] = ov::shape_size(layout.part_shape(position));
    }
    // A size that is unknown here is checked by this Reshape at run time.
    const auto sized = make<v1::Reshape>(buffer, integers({layout.size()}), false);
    auto parts = std::make_shared<v1::VariadicSplit>(sized, integer(0), integers(sizes))->outputs();
    for (int64_t position = 0; position < layout.matrix_count(); ++position) {
        parts[position] = make<v1::Reshape>(parts[position], integers({layout.hidden, -1}), false);
    }
    return parts;
}

}  // namespace ov_gru::cudnn
