#include "conversion_notes.hpp"

#include <openvino/frontend/tensorflow/frontend.hpp>
#include <utility>

namespace ov_gru {
namespace {

namespace tf = ov::frontend::tensorflow;

thread_local unsigned notes = 0;

// The table of translators is protected, so only a subclass can read it.
struct StockFrontEnd : tf::FrontEnd {
    const tf::CreatorFunction& translator(const std::string& op_type) const { return m_op_translators.at(op_type); }
};

}  // namespace

tf::CreatorFunctionNamedAndIndexed noting(const std::string& op_type, Note note) {
    return [note, translate = StockFrontEnd().translator(op_type)](const tf::NodeContext& node) {
        notes |= note;
        return translate(node);
    };
}

unsigned take_notes() {
    return std::exchange(notes, 0);
}

}  // namespace ov_gru
