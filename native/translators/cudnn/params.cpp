// CudnnRNNParamsSize, CudnnRNNCanonicalToParams and CudnnRNNParamsToCanonical.
//
// The canonical form is the list of the buffer's matrices and biases, so the last two only join and cut.

#include <openvino/op/add.hpp>
#include <openvino/op/broadcast.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/reshape.hpp>

#include "translators/cudnn/layout.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;
using namespace cudnn;

// All three operations start with these inputs.
constexpr const char* kSizeNames[] = {"num_layers", "num_units", "input_size"};
constexpr int kSizeInputs = std::size(kSizeNames);

// One of those inputs, as i64 [1].
Value size_input(const NodeContext& node, int index) {
    const auto size = node.get_input(index);
    require(node, size.get_partial_shape().rank().compatible(0), "expected ", kSizeNames[index],
            " to be a scalar, got shape ", size.get_partial_shape());
    return make<v1::Reshape>(make<v0::Convert>(size, ov::element::i64), integers({1}), false);
}

// What is known of a size before run time. Shape inference sees through arithmetic and partly known shapes.
ov::Dimension known(const Value& size) {
    return make<v3::Broadcast>(integer(0), size).get_partial_shape()[0];
}

Layout read_layout(const NodeContext& node) {
    const auto kind = read_kind(node);
    const auto constant = [&](int index) {
        const auto size = known(size_input(node, index));
        require(node, size.is_static(), "expected ", kSizeNames[index], " to be a positive constant");
        return size;
    };
    const auto layout = make_layout(node, kind, {constant(0), constant(1), constant(2)});

    const bool counts_apart = !node.has_attribute("num_params");  // the V2 operations
    const auto weights = node.get_attribute<int64_t>(counts_apart ? "num_params_weights" : "num_params");
    const auto biases = node.get_attribute<int64_t>(counts_apart ? "num_params_biases" : "num_params");
    require(node, weights == layout.matrix_count() && biases == weights, "expected ", layout.matrix_count(),
            " weights and as many biases (", layout, "), found ", weights, " and ", biases);
    return layout;
}

}  // namespace

// Layout::size as a graph, since the sizes may be fed.
NamedOutputVector translate_cudnn_params_size(const NodeContext& node) {
    require_inputs(node, kSizeInputs);
    const auto kind = read_kind(node);
    const auto layers = size_input(node, 0), hidden = size_input(node, 1), input_width = size_input(node, 2);
    require_linear_input(node, known(input_width), known(hidden));

    const auto plus = [](const Value& a, const Value& b) { return make<v1::Add>(a, b); };
    const auto times = [](const Value& a, const Value& b) { return make<v1::Multiply>(a, b); };
    const auto inner_widths = times(plus(layers, integer(-1)), times(hidden, integer(kind.directions)));
    const auto columns = plus(plus(input_width, inner_widths), times(layers, plus(hidden, integer(2))));
    const auto rows = times(hidden, integer(kind.directions * kind.gates));
    const auto size = make<v0::Convert>(times(rows, columns), node.get_attribute<ov::element::Type>("S"));
    size.get_node()->set_friendly_name(node.get_name());
    return as_outputs_of(node, {{"params_size", size}});
}

NamedOutputVector translate_cudnn_canonical_to_params(const NodeContext& node) {
    require(node, node.get_input_size() > kSizeInputs, "expected weights and biases after the three sizes");
    const auto layout = read_layout(node);
    const auto count = layout.matrix_count();
    require_inputs(node, kSizeInputs + 2 * count);

    // TensorFlow minds only a part's size: tf.contrib passes its matrices flattened.
    ov::OutputVector parts;
    for (int position = 0; position < 2 * count; ++position) {
        const auto part = node.get_input(kSizeInputs + position);
        const auto& found = part.get_partial_shape();
        const auto expected = layout.part_shape(position);
        const int64_t size = ov::shape_size(expected);
        require(node, found.is_dynamic() || ov::shape_size(found.to_shape()) == ov::shape_size(expected), "expected ",
                position < count ? "weights[" : "biases[", position % count, "] to hold ", expected, " (", layout,
                "), found ", found);
        parts.push_back(make<v1::Reshape>(part, integers({size}), false));
    }
    const auto buffer = make<v0::Concat>(parts, 0);
    buffer.get_node()->set_friendly_name(node.get_name());
    return as_outputs_of(node, {{"params", buffer}});
}

NamedOutputVector translate_cudnn_params_to_canonical(const NodeContext& node) {
    require_inputs(node, kSizeInputs + 1);
    const auto parts = split_buffer(node, read_layout(node), node.get_input(kSizeInputs));
    NamedOutputVector outputs;
    for (const auto& part : parts) {
        outputs.emplace_back(outputs.size() < parts.size() / 2 ? "weights" : "biases", part);
    }
    return as_outputs_of(node, outputs);
}

}  // namespace ov_gru
