#include "kernel/packing.hpp"

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

namespace ov_gru::kernel {
namespace {

// One in use that has the same bits, or else this one.
std::shared_ptr<const Buffer> shared(Buffer buffer) {
    static std::mutex mutex;
    static std::list<std::weak_ptr<const Buffer>> in_use;

    const std::lock_guard lock(mutex);
    in_use.remove_if([](const auto& entry) { return entry.expired(); });
    for (const auto& entry : in_use) {
        const auto other = entry.lock();
        if (other && other->size() == buffer.size() &&
            std::memcmp(other->data(), buffer.data(), buffer.size() * sizeof(float)) == 0) {
            return other;
        }
    }
    const auto fresh = std::make_shared<const Buffer>(std::move(buffer));
    in_use.push_back(fresh);
    return fresh;
}

bool suits(const Encoding& encoding, const Matrix& matrix, Use::Factors factors) {
    // A matrix that lies in the nearest cache gains nothing from being small, and rounding a row of factors pays only
    // for enough weights: more where each step waits for it.
    constexpr size_t kFewestToNarrow = 10'000, kLeastDepth = 32, kLeastOutputs = 48;

    const bool is_large = matrix.size() >= kFewestToNarrow;
    if (encoding.format == Format::kExact) {
        return is_large || encoding.weight_bytes == sizeof(float);
    }
    const bool pays = (is_large || factors == Use::kInputs) && matrix.depth >= kLeastDepth &&
                      matrix.gates * matrix.units >= kLeastOutputs;
    return encoding.format == matrix.format && pays &&
           (factors != Use::kUnboundedState || encoding.is_for_unbounded_states);
}

// Writes what one row's weights stand for.
void widen_row(const Matrix& matrix, const Pools& pools, size_t row, float* to) {
    const float* weights = matrix.weights.in(pools) + row * matrix.depth;
    const float* scales = matrix.scales ? matrix.scales->in(pools) : nullptr;
    for (size_t k = 0; k < matrix.depth; ++k) {
        to[k] = scales ? weights[k] * scales[row] * scales[matrix.gates * matrix.units + k] : weights[k];
    }
}

}  // namespace

std::shared_ptr<const Buffer> plain_rows(const Matrix& matrix, const Pools& pools) {
    Buffer buffer;
    buffer.reserve(matrix.size());
    for (size_t row = 0; row < matrix.gates * matrix.units; ++row) {
        widen_row(matrix, pools, row, buffer.data() + row * matrix.depth);
    }
    return shared(std::move(buffer));
}

PackedMatrix::PackedMatrix(const Matrix& matrix, const Use& use, const Pools& pools,
                           const InstructionSet& instruction_set) {
    for (const Encoding* encoding : instruction_set.encodings) {
        if (suits(*encoding, matrix, use.factors) && pack(matrix, use, pools, *encoding, instruction_set.lanes)) {
            return;
        }
    }
}

bool PackedMatrix::pack(const Matrix& matrix, const Use& use, const Pools& pools, const Encoding& encoding,
                        size_t lanes) {
    const size_t header = (1 + encoding.has_scales) * lanes, lane_bytes = encoding.group * encoding.weight_bytes;
    const size_t groups = divide_up(matrix.depth, encoding.group);
    const size_t stride = padded_stride(header + groups * lanes * lane_bytes / sizeof(float));
    const size_t blocks = divide_up(matrix.units, lanes), first = std::min(use.first_gates, matrix.gates);
    const size_t columns_size = matrix.gates * blocks * stride;
    const size_t size = columns_size + (encoding.has_scales ? matrix.depth : 0);
    const float* scales = matrix.scales ? matrix.scales->in(pools) : nullptr;
    const float* factor_scales = scales ? scales + matrix.gates * matrix.units : nullptr;

    // Most weights that an encoding cannot hold show in the first row, which spares allocating for all.
    if (!scales && !encoding.pack(matrix.weights.in(pools), matrix.depth, 0, Buffer().reserve(stride))) {
        return false;
    }
    Buffer buffer;
    std::fill_n(buffer.reserve(size), size, 0.0f);
    std::vector<float> scaled(matrix.depth);
    for (size_t row = 0; row < matrix.gates * matrix.units; ++row) {
        const size_t gate = row / matrix.units, unit = row % matrix.units, lane = unit % lanes, block = unit / lanes;
        const size_t place =
            gate < first ? first * block + gate : first * blocks + (matrix.gates - first) * block + gate - first;
        const float* weights = matrix.weights.in(pools) + row * matrix.depth;
        float* column = buffer.data() + place * stride;
        column[lane] = row < use.first_biased ? 0 : use.biases[row - use.first_biased];
        if (encoding.has_scales) {
            column[lanes + lane] = scales[row];
        } else if (scales) {
            widen_row(matrix, pools, row, scaled.data());
            weights = scaled.data();
        }
        if (!encoding.pack(weights, matrix.depth, lane, column + header)) {
            return false;
        }
    }
    std::copy_n(factor_scales, size - columns_size, buffer.data() + columns_size);
    buffer_ = shared(std::move(buffer));
    columns_ = {buffer_->data(), stride, buffer_->data() + columns_size, encoding.multiply};
    weight_bytes_ = matrix.size() * encoding.weight_bytes;
    return true;
}

}  // namespace ov_gru::kernel
