#include "translators/full_lengths.hpp"

#include <algorithm>
#include <openvino/op/convert.hpp>
#include <openvino/op/reverse_sequence.hpp>
#include <openvino/op/strided_slice.hpp>
#include <openvino/op/util/broadcast_base.hpp>
#include <openvino/op/util/shape_of_base.hpp>

namespace ov_gru {
namespace {

using namespace ov::op;

bool is_filled_with(const Value& value, int64_t expected) {
    const auto constant = ov::as_type<v0::Constant>(value.get_node());
    if (!constant) {
        return false;
    }
    const auto values = constant->cast_vector<int64_t>();
    return std::all_of(values.begin(), values.end(), [&](int64_t it) { return it == expected; });
}

// Whether `value` is `tf.shape(x)[axis]`.
bool is_size_of(const Value& value, const Value& x, int64_t axis) {
    const auto slice = ov::as_type<v1::StridedSlice>(value.get_node());
    const std::vector<int64_t> off{0}, on{1};
    if (!slice || slice->get_shrink_axis_mask() != on || slice->get_begin_mask() != off ||
        slice->get_new_axis_mask() != off || slice->get_ellipsis_mask() != off ||
        !is_filled_with(slice->input_value(1), axis) || !ov::is_type<util::ShapeOfBase>(slice->get_input_node_ptr(0))) {
        return false;
    }
    // For go_backwards, Keras measures the input before it reverses it.
    const auto measured = slice->get_input_node_ptr(0)->input_value(0);
    return measured == x ||
           (ov::is_type<v0::ReverseSequence>(x.get_node()) && measured == x.get_node()->input_value(0));
}

}  // namespace

bool are_full_lengths(const Value& lengths, const Value& x, int64_t time_axis) {
    auto each = lengths;
    while (ov::is_type<util::BroadcastBase>(each.get_node()) ||
           (ov::is_type<v0::Convert>(each.get_node()) && each.get_element_type() == ov::element::i64)) {
        each = each.get_node()->input_value(0);
    }
    const auto& steps = x.get_partial_shape()[time_axis];
    return is_size_of(each, x, time_axis) || (steps.is_static() && is_filled_with(each, steps.get_length()));
}

}  // namespace ov_gru
