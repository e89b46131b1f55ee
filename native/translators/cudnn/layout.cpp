#include "translators/cudnn/layout.hpp"

#include <algorithm>
#include <array>
#include <openvino/op/reshape.hpp>
#include <openvino/op/variadic_split.hpp>

#include "translators/unsized_variable.hpp"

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
constexpr int64_t kWidest = 1 << 20;
// For an unknown size. Each try on a variable asks the checkpoint.
constexpr int64_t kLargestTried = 1 << 16;

bool within_limits(const Layout& layout) {
    return layout.layers <= kMostLayers && std::max(layout.hidden, layout.input_width) <= kWidest;
}

bool may_hold(const Value& buffer, int64_t size) {
    const auto variable = UnsizedVariable::behind(buffer);
    return variable ? variable->holds(size) : buffer.get_partial_shape().compatible(ov::PartialShape{size});
}

std::string describe_size(const Value& buffer) {
    const auto& shape = buffer.get_partial_shape();
    return shape.is_static() ? std::to_string(shape[0].get_length()) : "another number, or none, in its checkpoint";
}

// Raises `unknown`, which is one of the layout's sizes, until the buffer fits.
void fit(const NodeContext& node, const Value& buffer, const Layout& layout, int64_t& unknown, const char* name) {
    for (; unknown <= kLargestTried && within_limits(layout); ++unknown) {
        if (may_hold(buffer, layout.size())) {
            return;
        }
    }
    require(node, false, "the ", name, " is unknown, and none fits the number of values in params: found ",
            describe_size(buffer));
}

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

bool is_measurable(const Value& buffer) {
    return buffer.get_partial_shape().is_static() || UnsizedVariable::behind(buffer);
}

Layout make_layout(const NodeContext& node, const Kind& kind, const Sizes& sizes, const Value& buffer) {
    const auto or_least = [](const ov::Dimension& size) { return size.is_static() ? size.get_length() : 1; };
    Layout layout{kind, or_least(sizes.layers), or_least(sizes.hidden), or_least(sizes.input_width)};
    require(node, std::min({layout.layers, layout.hidden, layout.input_width}) > 0, "expected positive sizes, got ",
            layout);
    require(node, within_limits(layout), "expected at most ", kMostLayers, " layers and widths of at most ", kWidest,
            ", got ", layout);

    if (sizes.layers.is_dynamic()) {
        fit(node, buffer, layout, layout.layers, "number of layers");
    } else if (sizes.hidden.is_dynamic()) {
        fit(node, buffer, layout, layout.hidden, "number of units");
    } else if (sizes.input_width.is_dynamic()) {
        fit(node, buffer, layout, layout.input_width, "input width");
    }
    require_linear_input(node, layout.input_width, layout.hidden);
    return layout;
}

ov::OutputVector split_buffer(const NodeContext& node, const Layout& layout, const Value& buffer) {
    require_rank(node, "params", buffer, 1);
    require(node, may_hold(buffer, layout.size()), "expected ", layout.size(), " values in params (", layout,
            "), found ", describe_size(buffer));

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
