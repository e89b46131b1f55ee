// Keeps a variable of a TF1 loop that only the condition reads, such as a flag that says which rows have finished.
//
// OpenVINO finds a loop's variables by their Switch nodes, and nothing uses the Switch of such a one. It then computes
// the condition from values that are a step too new, and the loop ends early. So each gets a stand-in for its Switch.

#include <algorithm>
#include <set>
#include <vector>

#include "stock_translator.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

constexpr auto kStandIn = "ov_gru_switch";  // in a Merge's run-time information, which is all that keeps it alive

bool is_loop_variable(const Value& value) {
    const auto inputs = value.get_node()->input_values();
    return is(value, "Merge") &&
           std::any_of(inputs.begin(), inputs.end(), [](const Value& input) { return is(input, "NextIteration"); });
}

bool has_switch(const Value& variable, const Value& condition) {
    const auto readers = variable.get_target_inputs();
    return std::any_of(readers.begin(), readers.end(), [&](const auto& reader) {
        return is(reader.get_node()->output(0), "Switch") && reader.get_node()->input_value(1) == condition;
    });
}

std::vector<Value> variables_read_by(const Value& condition) {
    std::vector<Value> variables, pending{condition};
    std::set<Value> seen;
    while (!pending.empty()) {
        const auto value = pending.back();
        pending.pop_back();
        // What comes through an Enter or an Exit belongs to another loop.
        if (!seen.insert(value).second || is(value, "Enter") || is(value, "Exit")) {
            continue;
        }
        if (is_loop_variable(value)) {
            variables.push_back(value);
        } else {
            const auto inputs = value.get_node()->input_values();
            pending.insert(pending.end(), inputs.begin(), inputs.end());
        }
    }
    return variables;
}

}  // namespace

Translator switch_translator() {
    return [stock = stock_translator("Switch")](const NodeContext& node) {
        auto outputs = stock(node);
        const auto own = outputs.at(0).port.get_node_shared_ptr();
        if (is(outputs[0].port, "Switch") && is(own->input_value(1), "LoopCond")) {
            const auto condition = own->input_value(1);
            own->get_input_node_ptr(0)->get_rt_info().erase(kStandIn);
            for (const auto& variable : variables_read_by(condition)) {
                if (!has_switch(variable, condition)) {
                    variable.get_node()->get_rt_info()[kStandIn] = own->clone_with_new_inputs({variable, condition});
                }
            }
        }
        return outputs;
    };
}

}  // namespace ov_gru
