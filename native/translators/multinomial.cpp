// A SavedModel leaves out an attribute that has its default, and OpenVINO's own translator lacks that of
// `output_dtype`.

#include <openvino/op/multinomial.hpp>

#include "translators/translators.hpp"

namespace ov_gru {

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
