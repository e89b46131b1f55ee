#include "conversion_notes.hpp"

#include <openvino/frontend/tensorflow/frontend.hpp>
#include <openvino/op/util/framework_node.hpp>
#include <set>
#include <utility>
#include <vector>

namespace ov_gru {
namespace {

namespace tf = ov::frontend::tensorflow;

thread_local unsigned notes = 0;
thread_local bool keeping_markers = false;
thread_local ov::NodeVector markers;

constexpr auto kMarkerName = "ov_gru/state_write";  // mirrored in streaming/layers.py

// The table of translators is protected, so only a subclass can read it.
struct StockFrontEnd : tf::FrontEnd {
    const tf::CreatorFunction& translator(const std::string& op_type) const { return m_op_translators.at(op_type); }
};

// Whether `updated` comes from `old` by way of a loop or a product with weights.
bool is_recurrent(const ov::Output<ov::Node>& old, const ov::Output<ov::Node>& updated) {
    static const std::set<std::string> recurrent_ops{"Loop",        "MatMul",       "Einsum",     "GRUCell",
                                                     "GRUSequence", "LSTMSequence", "RNNSequence"};
    using Visit = std::pair<const ov::Node*, bool>;  // and whether the way to it passed a recurrent operation
    std::vector<Visit> pending{{updated.get_node(), false}};
    std::set<Visit> seen;
    while (!pending.empty()) {
        const auto [node, passed] = pending.back();
        pending.pop_back();
        if (node == old.get_node() && passed) {
            return true;
        }
        if (seen.emplace(node, passed).second) {
            for (const auto& input : node->input_values()) {
                pending.emplace_back(input.get_node(), passed || recurrent_ops.count(node->get_type_name()));
            }
        }
    }
    return false;
}

}  // namespace

tf::CreatorFunctionNamedAndIndexed noting(const std::string& op_type, Note note) {
    return [note, translate = StockFrontEnd().translator(op_type)](const tf::NodeContext& node) {
        notes |= note;
        return translate(node);
    };
}

tf::CreatorFunctionNamedAndIndexed noting_state() {
    return [translate = StockFrontEnd().translator("AssignVariableOp")](const tf::NodeContext& node) {
        if (node.get_input_size() >= 2 && is_recurrent(node.get_input(0), node.get_input(1))) {
            notes |= kStateWritten;
            if (keeping_markers) {
                const ov::OutputVector values{node.get_input(0), node.get_input(1)};
                markers.push_back(std::make_shared<ov::op::util::FrameworkNode>(values));
                markers.back()->set_friendly_name(kMarkerName);
            }
        }
        return translate(node);
    };
}

unsigned take_notes(bool keep_markers) {
    keeping_markers = keep_markers;
    if (!keep_markers) {
        markers.clear();
    }
    return std::exchange(notes, 0);
}

}  // namespace ov_gru
