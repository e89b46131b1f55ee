// Weights, packed into columns for one instruction set.

#pragma once

#include <memory>
#include <optional>

#include "kernel/buffer.hpp"
#include "kernel/processor.hpp"

namespace ov_gru::kernel {

// A node's weight ports, in f32. Each holds any number of tensors.
using Pools = std::vector<const float*>;

struct Tensor {
    size_t pool;
    size_t offset;

    const float* in(const Pools& pools) const { return pools[pool] + offset; }
};

// [gates · units, depth]
struct Matrix {
    size_t gates;
    size_t units;
    size_t depth;
    Tensor weights{};
    Format format = Format::kExact;
    // With int8, a weight stands for itself times its row's scale and its column's. The rows' come first.
    std::optional<Tensor> scales{};

    size_t size() const { return gates * units * depth; }
};

// How a layer uses a matrix.
struct Use {
    enum Factors { kInputs, kBoundedState, kUnboundedState };

    const float* biases;  // for each row from `first_biased` on
    size_t first_biased = 0;
    size_t first_gates = SIZE_MAX;  // the columns of these come first, block by block, and then those of the others
    Factors factors = kInputs;
};

// The matrix in f32, row by row. Equal ones share their memory.
std::shared_ptr<const Buffer> plain_rows(const Matrix& matrix, const Pools& pools);

// Equal weights share their memory, as the steps of an unrolled decoder are as many nodes.
class PackedMatrix {
public:
    PackedMatrix() = default;
    // In the first of the instruction set's encodings that suits the matrix.
    PackedMatrix(const Matrix& matrix, const Use& use, const Pools& pools, const InstructionSet& instruction_set);

    Columns columns() const { return columns_; }
    size_t weight_bytes() const { return weight_bytes_; }

private:
    bool pack(const Matrix& matrix, const Use& use, const Pools& pools, const Encoding& encoding, size_t lanes);

    Columns columns_{};
    size_t weight_bytes_ = 0;
    std::shared_ptr<const Buffer> buffer_;
};

}  // namespace ov_gru::kernel
