// LSTMBlockCell -> plain operations.

#include "translators/lstm_step.hpp"
#include "translators/translators.hpp"

namespace ov_gru {

NamedOutputVector translate_lstm_block_cell(const NodeContext& node) {
    require_inputs(node, 8);
    const lstm::Attributes attributes(node);
    const auto step = lstm::spell_out(lstm::read_operands(node, attributes, /*rank_of_x=*/2), attributes);
    step.h.get_node()->set_friendly_name(node.get_name());
    return as_outputs_of(node, step.named());
}

}  // namespace ov_gru
