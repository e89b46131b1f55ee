// Random draws. safeguards/draws.py does the rest, once the frontend has finished.

#include <openvino/op/multinomial.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/roll.hpp>

#include "stock_translator.hpp"
#include "translators/translators.hpp"

namespace ov_gru {

Translator uniform_translator(const std::string& op_type) {
    return [stock = stock_translator(op_type)](const NodeContext& node) {
        auto outputs = stock(node);
        auto low = outputs.at(0).port.get_node()->input(1);
        const auto vector = make<ov::op::v1::Reshape>(low.get_source_output(), integers({1}), false);
        low.replace_source_output(make<ov::op::v7::Roll>(vector, integers({1}), integers({0})));
        return outputs;
    };
}

// A SavedModel leaves out an attribute that has its default, and OpenVINO's translator lacks that of `output_dtype`.
NamedOutputVector translate_multinomial(const NodeContext& node) {
    require_inputs(node, 2);
    const auto drawn = make<ov::op::v13::Multinomial>(
        node.get_input(0), node.get_input(1), node.get_attribute<ov::element::Type>("output_dtype", ov::element::i64),
        /*with_replacement=*/true, /*log_probs=*/true, node.get_attribute<int64_t>("seed", 0),
        node.get_attribute<int64_t>("seed2", 0));
    drawn.get_node()->set_friendly_name(node.get_name());
    return as_outputs_of(node, {{"output", drawn}});
}

}  // namespace ov_gru
