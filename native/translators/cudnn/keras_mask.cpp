#include "translators/cudnn/keras_mask.hpp"

#include <openvino/op/add.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/cum_sum.hpp>
#include <openvino/op/gather_nd.hpp>
#include <openvino/op/maximum.hpp>
#include <openvino/op/not_equal.hpp>
#include <openvino/op/reduce_sum.hpp>
#include <openvino/op/reverse_sequence.hpp>
#include <openvino/op/scatter_elements_update.hpp>
#include <openvino/op/select.hpp>
#include <openvino/op/subtract.hpp>
#include <openvino/op/unsqueeze.hpp>

namespace ov_gru::cudnn {
namespace {

using namespace ov::op;

// Along the first operands.
bool is_made_by(Value value, std::initializer_list<std::string_view> types) {
    for (const auto type : types) {
        if (!is(value, type)) {
            return false;
        }
        value = value.get_node()->input_value(0);
    }
    return true;
}

Value looked_up(const Value& sequence, const Value& steps) {
    return make<v8::GatherND>(sequence, make<v0::Unsqueeze>(steps, integer(2)), /*batch_dims=*/1);
}

}  // namespace

std::optional<KerasMask> KerasMask::of(const Operands& in) {
    const auto count = in.lengths ? ov::as_type<v1::ReduceSum>(in.lengths->get_node()) : nullptr;
    if (!count || in.time_major || count->get_reduction_axes() != ov::AxisSet{1} ||
        !is_made_by(in.params, {"Concat", "Reshape", "Transpose", "Split"})) {
        return std::nullopt;
    }
    return KerasMask(in.x, count->input_value(0), *in.lengths);
}

// For go_backwards, Keras reverses the first `lengths` steps of the input, and of the output.
KerasMask::KerasMask(const Value& x, const Value& mask, const Value& lengths)
    : m_lengths(lengths), m_backwards(is(x, "ReverseSequence") && x.get_node()->input_value(1) == lengths) {
    m_x = m_backwards ? x.get_node()->input_value(0) : x;
    const auto type = mask.get_element_type();
    const auto one = scalar(type, 1), is_live = make<v1::NotEqual>(mask, scalar(type, 0));
    const auto live = make<v0::Convert>(is_live, type);
    const auto before = [](const Value& flags, bool reverse) {
        return make<v0::CumSum>(flags, integer(1), /*exclusive=*/true, reverse);
    };
    const auto total = make<v1::ReduceSum>(live, integer(1), /*keep_dims=*/true);
    m_positions = before(make<v1::Maximum>(live, one), false);
    m_slots = make<v1::Select>(is_live, before(live, m_backwards),
                               make<v1::Add>(total, before(make<v1::Subtract>(one, live), false)));
}

Value KerasMask::gathered() const {
    return looked_up(m_x, make<v3::ScatterElementsUpdate>(m_positions, m_slots, m_positions, integer(1)));
}

Value KerasMask::scattered(const Value& y) const {
    const auto in_place = looked_up(y, m_slots);
    // A second reversal undoes the one that follows.
    return m_backwards ? make<v0::ReverseSequence>(in_place, m_lengths, /*batch_axis=*/0, /*seq_axis=*/1) : in_place;
}

}  // namespace ov_gru::cudnn
