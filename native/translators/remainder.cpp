// OpenVINO's TruncateMod takes the divisor's magnitude, which the least integer does not have.

#include <openvino/op/mod.hpp>

#include "stock_translator.hpp"
#include "translators/translators.hpp"

namespace ov_gru {

Translator truncate_mod_translator() {
    return [stock = stock_translator("TruncateMod")](const NodeContext& node) {
        require_inputs(node, 2);
        if (!node.get_input(0).get_element_type().is_integral_number()) {
            return stock(node);
        }
        const auto rest = make<ov::op::v1::Mod>(node.get_input(0), node.get_input(1));
        rest.get_node()->set_friendly_name(node.get_name());
        return as_outputs_of(node, {{"z", rest}});
    };
}

}  // namespace ov_gru
