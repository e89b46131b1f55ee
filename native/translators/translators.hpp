// Translators of single TensorFlow operations.
//
// All return named outputs: inside a TensorFlow function an output is addressed by name, as in `node:h:0`.

#pragma once

#include "translators/common.hpp"

namespace ov_gru {

NamedOutputVector translate_gru_block_cell(const NodeContext& node);
NamedOutputVector translate_lstm_block_cell(const NodeContext& node);
NamedOutputVector translate_multinomial(const NodeContext& node);

// Each of these serves every version of its operation.
NamedOutputVector translate_block_lstm(const NodeContext& node);
NamedOutputVector translate_cudnn_rnn(const NodeContext& node);
NamedOutputVector translate_cudnn_params_size(const NodeContext& node);
NamedOutputVector translate_cudnn_canonical_to_params(const NodeContext& node);
NamedOutputVector translate_cudnn_params_to_canonical(const NodeContext& node);

// OpenVINO's own translator for this kind of variable, except that one of unknown shape becomes an UnsizedVariable.
Translator variable_translator(const std::string& op_type);

// OpenVINO's own translators, except that an array of dynamic size grows.
Translator list_write_translator();
Translator array_translator();
Translator array_write_translator(const std::string& op_type);

// OpenVINO's own translators, which also pin each variable's start to the loop's output.
Translator while_translator(const std::string& op_type);
Translator exit_translator();

// OpenVINO's own translators, except that no transpose is moved through what they make.
Translator space_to_batch_translator();
Translator batch_to_space_translator();

// OpenVINO's own translators, except that no pass can take what they draw for a constant.
Translator uniform_translator(const std::string& op_type);

// OpenVINO's own translator, except for integers.
Translator truncate_mod_translator();

// OpenVINO's own translator, which also keeps the variables that only a TF1 loop's condition reads.
Translator switch_translator();

}  // namespace ov_gru
