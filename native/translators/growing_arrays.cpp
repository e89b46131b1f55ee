// TensorArrays with `dynamic_size=True`. OpenVINO's own translators write past their end.
//
// An array is one tensor with the elements along its first axis. Until the first write, each element is 1 x … x 1.

#include <limits>
#include <openvino/op/add.hpp>
#include <openvino/op/broadcast.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/convert_like.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/maximum.hpp>
#include <openvino/op/reduce_max.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/scatter_update.hpp>
#include <openvino/op/shape_of.hpp>
#include <openvino/op/slice.hpp>
#include <openvino/op/subtract.hpp>
#include <openvino/op/unsqueeze.hpp>

#include "stock_translator.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;

constexpr auto kGrows = "ov_gru_grows";

Value as_vector(const Value& indices) {
    return make<v1::Reshape>(make<v0::Convert>(indices, ov::element::i64), integers({-1}), false);
}

// Without this mark of OpenVINO's, its frontend takes elements of no width out of the Concat that lengthens an array.
Value keeping_empty_elements(const Value& write) {
    write.get_node()->get_input_node_ptr(0)->get_rt_info()["DisableRemoveConcatZeroDimInput_0"] = true;
    return write;
}

// Writes `elements` at `indices`, after zeros have made the array long enough.
Value written(const Value& array, const Value& indices, const Value& needed, const Value& elements) {
    const auto zero = make<v1::ConvertLike>(integer(0), elements);
    const bool is_new = is(array, "TensorList") || is(array, "TensorArrayV3");  // stand-ins, made from a length
    const auto length = is_new ? as_vector(array.get_node()->input_value(0))
                               : make<v8::Gather>(make<v3::ShapeOf>(array), integers({0}), integer(0));
    const auto end = integers({std::numeric_limits<int32_t>::max()});
    const auto sizes = make<v8::Slice>(make<v3::ShapeOf>(elements), integers({1}), end, integers({1}));
    // Hidden from OpenVINO's optimiser, which holds that an array has these sizes even after a loop of no steps.
    const auto element_shape = make<v1::Maximum>(sizes, integer(0));
    const auto filled = [&](const Value& with, const Value& count) {
        return make<v3::Broadcast>(with, make<v0::Concat>(ov::OutputVector{count, element_shape}, 0));
    };
    const auto missing = make<v1::Subtract>(make<v1::Maximum>(length, needed), length);
    const ov::OutputVector parts{filled(is_new ? zero : array, length), filled(zero, missing)};
    return keeping_empty_elements(
        make<v3::ScatterUpdate>(make<v0::Concat>(parts, 0), indices, elements, integers({0})));
}

Value with_element(const Value& array, const Value& index, const Value& element) {
    const auto indices = make<v1::Reshape>(as_vector(index), integers({1}), false);
    return written(array, indices, make<v1::Add>(indices, integer(1)), make<v0::Unsqueeze>(element, integer(0)));
}

Value with_elements(const Value& array, const Value& indices, const Value& elements) {
    const auto never_empty = make<v0::Concat>(ov::OutputVector{integers({-1}), as_vector(indices)}, 0);
    const auto needed = make<v1::Add>(make<v1::ReduceMax>(never_empty, integer(0), /*keep_dims=*/true), integer(1));
    return written(array, as_vector(indices), needed, elements);
}

bool grows(Value handle) {
    while (is(handle, "Enter") || is(handle, "Switch")) {
        handle = handle.get_node()->input_value(0);
    }
    return handle.get_node()->get_rt_info().count(kGrows);
}

}  // namespace

Translator list_write_translator() {
    return [stock = stock_translator("TensorListSetItem")](const NodeContext& node) {
        auto outputs = stock(node);
        if (!node.get_attribute<bool>("resize_if_index_out_of_bounds", false)) {
            return outputs;
        }
        const auto list = node.get_input(0), own = outputs[0].port;
        auto result = with_element(list, node.get_input(1), node.get_input(2));
        if (list.get_partial_shape().rank().is_dynamic() && !is(list, "TensorList")) {
            // In a loop, OpenVINO learns the list's rank from its own write. That stays for its type, and never runs.
            own.get_tensor().set_names({});
            result = make<v1::ConvertLike>(result, own);
        }
        return as_outputs_of(node, {{outputs[0].name, result}});
    };
}

Translator array_translator() {
    return [stock = stock_translator("TensorArrayV3")](const NodeContext& node) {
        auto outputs = stock(node);
        if (node.get_attribute<bool>("dynamic_size", false)) {
            outputs[0].port.get_node()->get_rt_info()[kGrows] = true;
        }
        return outputs;
    };
}

Translator array_write_translator(const std::string& op_type) {
    const bool is_single = op_type == "TensorArrayWriteV3";
    return [is_single, stock = stock_translator(op_type)](const NodeContext& node) {
        require_inputs(node, 4);
        const auto array = node.get_input(3);
        // OpenVINO's single write does grow, but only a loop tells it the rank of a new array, and it fails on an
        // array that a loop has left empty.
        if (!grows(node.get_input(0)) || (is_single && !is(array, "TensorArrayV3") && !is(array, "Exit"))) {
            auto outputs = stock(node);
            if (is(outputs[0].port, "ScatterUpdate")) {
                keeping_empty_elements(outputs[0].port);
            }
            return outputs;
        }
        return as_outputs_of(node,
                             {(is_single ? with_element : with_elements)(array, node.get_input(1), node.get_input(2))});
    };
}

}  // namespace ov_gru
