// Pins to each output of a loop how its variable started, which OpenVINO's later passes forget.
//
// The pin is ConvertLike(output, start), which does nothing when it runs. safeguards/loop_starts.py reads and removes
// it.

#include <openvino/op/broadcast.hpp>
#include <openvino/op/convert_like.hpp>
#include <openvino/op/loop.hpp>
#include <openvino/op/parameter.hpp>
#include <openvino/op/reshape.hpp>
#include <optional>
#include <set>

#include "stock_translator.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;

constexpr auto kPin = "ov_gru_start";  // mirrored in safeguards/loop_starts.py

// Not a resource, a text, or a stand-in that OpenVINO resolves by its consumers.
bool is_numeric(const Value& value) {
    static const std::set<std::string> stand_ins{"ComplexTypeMark", "HashTable", "TensorArrayV3", "Variable"};
    const auto& type = value.get_element_type();
    return type.is_static() && type != ov::element::string && !stand_ins.count(value.get_node()->get_type_name());
}

void pin(Value& output, Value start, bool may_be_list) {
    if (!is_numeric(start) || !is_numeric(output) || start.get_element_type() != output.get_element_type()) {
        return;
    }
    if (is(start, "TensorList")) {  // a new list has no shape but its length
        const auto length = make<v1::Reshape>(start.get_node()->input_value(0), integers({1}), false);
        start = make<v3::Broadcast>(scalar(output.get_element_type(), 0), length);
    }
    const auto pinned = make<v1::ConvertLike>(output, start);
    pinned.get_node()->get_rt_info()[kPin] = may_be_list;
    pinned.get_tensor().set_names(output.get_names());
    output.get_tensor().set_names({});
    output = pinned;
}

// What the body gives for this output of a Loop, unless it only passes a value through.
std::optional<Value> update_of(const Value& output) {
    const auto loop = ov::as_type<v5::Loop>(output.get_node());
    for (const auto& port : loop ? loop->get_output_descriptions() : v5::Loop::MultiSubgraphOutputDescriptionVector()) {
        const auto& body = loop->get_function();
        const auto update = body->get_results().at(port->m_body_value_index)->input_value(0);
        const auto parameter = ov::as_type_ptr<v0::Parameter>(update.get_node_shared_ptr());
        const auto index = static_cast<int64_t>(output.get_index());
        if (port->m_output_index == output.get_index() &&
            !(parameter && body->get_parameter_index(parameter) == index)) {
            return update;
        }
    }
    return std::nullopt;
}

}  // namespace

Translator while_translator(const std::string& op_type) {
    return [stock = stock_translator(op_type)](const NodeContext& node) {
        auto outputs = stock(node);
        for (size_t index = 0; index < std::min(outputs.size(), node.get_input_size()); ++index) {
            if (const auto update = update_of(outputs[index].port)) {
                pin(outputs[index].port, node.get_input_by_reference(index), is(*update, "TensorListSetItem"));
            }
        }
        return outputs;
    };
}

Translator exit_translator() {
    return [stock = stock_translator("Exit")](const NodeContext& node) {
        auto outputs = stock(node);
        auto start = node.get_input_by_reference(0);
        for (const auto* kind : {"Switch", "Merge", "Enter"}) {
            if (!is(start, kind)) {
                return outputs;
            }
            start = start.get_node()->input_value(0);
        }
        pin(outputs.at(0).port, start, /*may_be_list=*/true);
        return outputs;
    };
}

}  // namespace ov_gru
