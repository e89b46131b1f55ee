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

Value length_of(const Value& array) {
    return make<v8::Gather>(make<v3::ShapeOf>(array), integers({0}), integer(0));
}

// Writes `elements` at `indices`, after zeros have brought the array to at least `needed` elements.
Value written(const Value& array, const Value& length, const Value& needed, const Value& indices,
              const Value& elements) {
    const auto end = integers({std::numeric_limits<int32_t>::max()});
    const auto element_shape = make<v8::Slice>(make<v3::ShapeOf>(elements), integers({1}), end, integers({1}));
    const auto filled = [&](const Value& with, const Value& count) {
        return make<v3::Broadcast>(with, make<v0::Concat>(ov::OutputVector{count, element_shape}, 0));
    };
    const auto zero = make<v1::ConvertLike>(integer(0), elements);
    const auto missing = make<v1::Subtract>(make<v1::Maximum>(length, needed), length);
    const auto grown = make<v0::Concat>(ov::OutputVector{filled(array, length), filled(zero, missing)}, 0);
    return make<v3::ScatterUpdate>(grown, indices, elements, integers({0}));
}

Value before_loops(Value handle) {
    while (is(handle, "Enter") || is(handle, "Switch")) {
        handle = handle.get_node()->input_value(0);
    }
    return handle;
}

}  // namespace

Translator list_write_translator() {
    return [stock = stock_translator("TensorListSetItem")](const NodeContext& node) {
        auto outputs = stock(node);
        if (!node.get_attribute<bool>("resize_if_index_out_of_bounds", false)) {
            return outputs;
        }
        const auto list = node.get_input(0), element = make<v0::Unsqueeze>(node.get_input(2), integer(0));
        const auto index = make<v1::Reshape>(as_vector(node.get_input(1)), integers({1}), false);
        const auto result = written(list, length_of(list), make<v1::Add>(index, integer(1)), index, element);
        // OpenVINO learns the rank of a list from its own write. That stays in the graph for its type, and never runs.
        outputs[0].port.get_tensor().set_names({});
        return as_outputs_of(node, {{outputs[0].name, make<v1::ConvertLike>(result, outputs[0].port)}});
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

Translator array_scatter_translator() {
    return [stock = stock_translator("TensorArrayScatterV3")](const NodeContext& node) {
        require_inputs(node, 4);
        if (!before_loops(node.get_input(0)).get_node()->get_rt_info().count(kGrows)) {
            return stock(node);
        }
        const auto indices = as_vector(node.get_input(1)), elements = node.get_input(2), array = node.get_input(3);
        const auto last = make<v1::ReduceMax>(make<v0::Concat>(ov::OutputVector{integers({-1}), indices}, 0), integer(0), true);
        const auto needed = make<v1::Add>(last, integer(1));
        const auto result = is(array, "TensorArrayV3")  // new, and of unknown rank
                                ? written(make<v1::ConvertLike>(integer(0), elements),
                                          as_vector(array.get_node()->input_value(0)), needed, indices, elements)
                                : written(array, length_of(array), needed, indices, elements);
        return as_outputs_of(node, {result});
    };
}

}  // namespace ov_gru
