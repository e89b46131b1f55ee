// Checks shapes alike when a model is read and when a request makes them known. Nothing here allocates without need.

#pragma once

#include <algorithm>
#include <initializer_list>
#include <openvino/core/partial_shape.hpp>
#include <openvino/runtime/tensor.hpp>

#include "kernel/views.hpp"

namespace ov_gru {

constexpr int64_t kUnknown = -1;

inline int64_t rank_of(const ov::Shape& shape) {
    return shape.size();
}

inline int64_t rank_of(const ov::PartialShape& shape) {
    return shape.rank().is_static() ? shape.rank().get_length() : kUnknown;
}

inline int64_t length_of(const ov::Dimension& dimension) {
    return dimension.is_static() ? dimension.get_length() : kUnknown;
}

inline int64_t length_of(size_t dimension) {
    return dimension;
}

// Fills in the sizes that are still unknown, and tells whether the others agree.
template <typename Shape>
bool unify(const Shape& shape, std::initializer_list<int64_t*> sizes) {
    if (const auto rank = rank_of(shape); rank != static_cast<int64_t>(sizes.size())) {
        return rank == kUnknown;
    }
    auto dimension = shape.begin();
    for (int64_t* size : sizes) {
        const auto length = length_of(*dimension++);
        if (*size == kUnknown) {
            *size = length;
        } else if (length != kUnknown && length != *size) {
            return false;
        }
    }
    return true;
}

// An unknown size keeps the bounds that it has in `shape`.
inline ov::Dimension dimension_like(int64_t size, const ov::PartialShape& shape, size_t axis) {
    return size == kUnknown && shape.rank().is_static() ? shape[axis] : ov::Dimension(size);
}

inline void set_shape(ov::Tensor& tensor, std::initializer_list<size_t> sizes) {
    if (const auto& shape = tensor.get_shape(); !std::equal(shape.begin(), shape.end(), sizes.begin(), sizes.end())) {
        tensor.set_shape(sizes);
    }
}

inline float* floats(const ov::Tensor& tensor) {
    return static_cast<float*>(const_cast<void*>(static_cast<const void*>(tensor.data())));
}

inline const uint8_t* flags(const ov::Tensor& tensor) {
    return static_cast<const uint8_t*>(tensor.data());
}

// Of a whole [N, steps, width].
inline kernel::View view_of(const ov::Tensor& tensor, size_t steps, size_t width) {
    return {floats(tensor), steps, width, steps * width, width};
}

}  // namespace ov_gru
