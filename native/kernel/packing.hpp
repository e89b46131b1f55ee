// Weights, packed into columns for one instruction set.

#pragma once

#include <functional>
#include <memory>

#include "kernel/buffer.hpp"
#include "kernel/processor.hpp"

namespace ov_gru::kernel {

// [gates · units, depth], with a bias for each row.
struct Matrix {
    enum Factors { kInputs, kBoundedState, kUnboundedState };

    size_t gates;
    size_t units;
    size_t depth;
    const float* weights;
    Format format;
    // With int8, a weight stands for itself times its row's scale and its column's. The rows' come first.
    const float* scales;
    std::function<float(size_t gate, size_t unit)> bias;
    std::function<size_t(size_t gate, size_t block)> column;
    Factors factors = kInputs;
};

// Equal weights share their memory, as the steps of an unrolled decoder are as many nodes.
class PackedMatrix {
public:
    PackedMatrix() = default;
    // In the first of the instruction set's encodings that suits the matrix.
    PackedMatrix(const Matrix& matrix, const InstructionSet& instruction_set);

    Columns columns() const { return columns_; }
    size_t weight_bytes() const { return weight_bytes_; }

private:
    bool pack(const Matrix& matrix, const Encoding& encoding, size_t lanes);

    Columns columns_{};
    size_t weight_bytes_ = 0;
    std::shared_ptr<const Buffer> buffer_;
};

}  // namespace ov_gru::kernel
