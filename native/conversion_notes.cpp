#include "conversion_notes.hpp"

#include <openvino/op/convert.hpp>
#include <openvino/op/util/framework_node.hpp>
#include <openvino/pass/constant_folding.hpp>
#include <set>
#include <utility>
#include <vector>

#include "stock_translator.hpp"

namespace ov_gru {
namespace {

namespace tf = ov::frontend::tensorflow;

thread_local unsigned notes = 0;
thread_local bool watched = false;
thread_local ov::NodeVector markers;

constexpr auto kMarkerName = "ov_gru/state_write";  // mirrored in streaming/stateful_layers.py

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

void mark(const ov::Output<ov::Node>& old, const ov::Output<ov::Node>& updated) {
    // The frontend folds constants before Python sees the model, and would bake the old state into what reads it.
    const auto readers = old.get_target_inputs();
    const auto barrier = std::make_shared<ov::op::v0::Convert>(old, old.get_element_type());
    ov::pass::disable_constant_folding(barrier);
    for (const auto& reader : readers) {
        if (reader.get_node()->get_friendly_name() != kMarkerName) {
            reader.replace_source_output(barrier);
        }
    }
    markers.push_back(std::make_shared<ov::op::util::FrameworkNode>(ov::OutputVector{old, updated}));
    markers.back()->set_friendly_name(kMarkerName);
}

}  // namespace

tf::CreatorFunctionNamedAndIndexed noting(tf::CreatorFunctionNamedAndIndexed translate) {
    return [translate = std::move(translate)](const tf::NodeContext& node) {
        notes |= kPluginLoaded;
        return translate(node);
    };
}

tf::CreatorFunctionNamedAndIndexed noting_state() {
    return [translate = stock_translator("AssignVariableOp")](const tf::NodeContext& node) {
        if (node.get_input_size() >= 2 && is_recurrent(node.get_input(0), node.get_input(1))) {
            notes |= kStateWritten;
            if (watched) {
                mark(node.get_input(0), node.get_input(1));
            }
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
    if (!watching) {
        ov_gru::markers.clear();
    }
    return std::exchange(ov_gru::notes, 0);
}
