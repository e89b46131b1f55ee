#include "conversion_notes.hpp"

#include <utility>

#include "stock_translator.hpp"
#include "translators/common.hpp"

namespace ov_gru {
namespace {

namespace tf = ov::frontend::tensorflow;

thread_local unsigned notes = 0;
thread_local bool watched = false;

}  // namespace

tf::CreatorFunctionNamedAndIndexed noting(tf::CreatorFunctionNamedAndIndexed translate) {
    return [translate = std::move(translate)](const tf::NodeContext& node) {
        notes |= kTranslated;
        return translate(node);
    };
}

tf::CreatorFunctionNamedAndIndexed noting_write(const std::string& op_type) {
    return [translate = stock_translator(op_type)](const tf::NodeContext& node) {
        // OpenVINO follows the writes to a variable that has no stored value.
        if (node.has_input(0) && !is(node.get_input_by_reference(0), "Variable")) {
            notes |= kWriteDropped;
        }
        return translate(node);
    };
}

bool is_watched() {
    return watched;
}

}  // namespace ov_gru

unsigned ov_gru_take_notes(bool watching) {
    ov_gru::watched = watching;
    return std::exchange(ov_gru::notes, 0);
}
