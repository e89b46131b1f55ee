// The libraries' entry point, and the one list of all that they register.

#include <openvino/core/extension.hpp>
#include <openvino/frontend/tensorflow/extension/conversion.hpp>

#include "conversion_notes.hpp"
#include "ops/registration.hpp"
#include "python_host.hpp"
#include "stock_translator.hpp"
#include "target.hpp"
#include "translators/for_streaming.hpp"
#include "translators/translators.hpp"

namespace {

using ov::frontend::tensorflow::ConversionExtension;
using ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed;

ov::Extension::Ptr translator(const std::string& op_type, const CreatorFunctionNamedAndIndexed& translate) {
    return std::make_shared<ConversionExtension>(op_type, ov_gru::noting(translate));
}

std::vector<ov::Extension::Ptr> extensions() {
    ov_gru::install_python_hook();
    std::vector<ov::Extension::Ptr> all{
        translator("GRUBlockCell", ov_gru::translate_gru_block_cell),
        translator("LSTMBlockCell", ov_gru::translate_lstm_block_cell),
        translator("BlockLSTM", ov_gru::translate_block_lstm),
        translator("BlockLSTMV2", ov_gru::translate_block_lstm),
        translator("CudnnRNN", ov_gru::translate_cudnn_rnn),
        translator("CudnnRNNV2", ov_gru::translate_cudnn_rnn),
        translator("CudnnRNNV3", ov_gru::translate_cudnn_rnn),
        translator("CudnnRNNParamsSize", ov_gru::translate_cudnn_params_size),
        translator("CudnnRNNCanonicalToParams", ov_gru::translate_cudnn_canonical_to_params),
        translator("CudnnRNNCanonicalToParamsV2", ov_gru::translate_cudnn_canonical_to_params),
        translator("CudnnRNNParamsToCanonical", ov_gru::translate_cudnn_params_to_canonical),
        translator("CudnnRNNParamsToCanonicalV2", ov_gru::translate_cudnn_params_to_canonical),
        translator("VariableV2", ov_gru::variable_translator("VariableV2")),
        translator("VarHandleOp", ov_gru::variable_translator("VarHandleOp")),
        translator("TensorListSetItem", ov_gru::list_write_translator()),
        translator("TensorArrayV3", ov_gru::array_translator()),
        translator("TensorArrayScatterV3", ov_gru::array_write_translator("TensorArrayScatterV3")),
        translator("TensorArrayWriteV3", ov_gru::array_write_translator("TensorArrayWriteV3")),
        translator("While", ov_gru::while_translator("While")),
        translator("StatelessWhile", ov_gru::while_translator("StatelessWhile")),
        translator("Switch", ov_gru::switch_translator()),
        translator("Exit", ov_gru::exit_translator()),
        translator("Assign", ov_gru::noting_write("Assign")),
        translator("AssignAdd", ov_gru::noting_write("AssignAdd")),
        translator("AssignSub", ov_gru::noting_write("AssignSub")),
        translator("AssignVariableOp", ov_gru::noting_write("AssignVariableOp")),
        translator("AssignAddVariableOp", ov_gru::noting_write("AssignAddVariableOp")),
        translator("AssignSubVariableOp", ov_gru::noting_write("AssignSubVariableOp")),
        translator("Multinomial", ov_gru::translate_multinomial),
        translator("RandomUniform", ov_gru::uniform_translator("RandomUniform")),
        translator("RandomUniformInt", ov_gru::uniform_translator("RandomUniformInt")),
        translator("TruncateMod", ov_gru::truncate_mod_translator()),
        translator("SpaceToBatchND", ov_gru::space_to_batch_translator()),
        translator("BatchToSpaceND", ov_gru::batch_to_space_translator()),
        // Every graph with a recurrence holds one of these two or of the above, and each tells that a conversion has
        // the plugin.
        translator("Const", ov_gru::stock_translator("Const")),
        translator("MatMul", ov_gru::product_translator()),
    };
    for (const auto& op_type : ov_gru::operations_to_label()) {
        all.push_back(translator(op_type, ov_gru::labelling_translator(op_type)));
    }
    const auto add = [&](const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
    add(ov_gru::kernel_operations());
    if (ov_gru::library.rfind("kernel", 0) == 0) {
        add(ov_gru::kernel_replacements());
    }
    return all;
}

}  // namespace

OPENVINO_CREATE_EXTENSIONS(extensions())
