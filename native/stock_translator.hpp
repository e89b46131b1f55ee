// OpenVINO's own translators, for those of ours that only add to one.

#pragma once

#include <openvino/frontend/tensorflow/frontend.hpp>

namespace ov_gru {

inline ov::frontend::tensorflow::CreatorFunction stock_translator(const std::string& op_type) {
    // The table is protected, so only a subclass can read it.
    struct FrontEnd : ov::frontend::tensorflow::FrontEnd {
        using ov::frontend::tensorflow::FrontEnd::m_op_translators;
    };
    return FrontEnd().m_op_translators.at(op_type);
}

}  // namespace ov_gru
