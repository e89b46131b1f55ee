// Weights, packed into columns for one instruction set.

#pragma once

#include <functional>
#include <memory>

#include "kernel/buffer.hpp"

namespace ov_gru::kernel {

// [gates · units, depth], with a bias for each row.
struct Matrix {
    size_t gates;
    size_t units;
    size_t depth;
    const float* weights;
    std::function<float(size_t gate, size_t unit)> bias;
    std::function<size_t(size_t gate, size_t block)> column;
};

// Equal weights share their memory, as the steps of an unrolled decoder are as many nodes.
class PackedMatrix {
public:
    PackedMatrix() = default;
    PackedMatrix(const Matrix& matrix, size_t lanes);

    Columns columns() const { return {buffer_->data(), stride_}; }

private:
    size_t stride_ = 0;
    std::shared_ptr<const Buffer> buffer_;
};

}  // namespace ov_gru::kernel
