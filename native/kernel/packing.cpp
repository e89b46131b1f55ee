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

}  // namespace

PackedMatrix::PackedMatrix(const Matrix& matrix, size_t lanes) : stride_(padded_stride((1 + matrix.depth) * lanes)) {
    Buffer buffer;
    const size_t size = matrix.gates * divide_up(matrix.units, lanes) * stride_;
    std::fill_n(buffer.reserve(size), size, 0.0f);
    for (size_t gate = 0; gate < matrix.gates; ++gate) {
        for (size_t unit = 0; unit < matrix.units; ++unit) {
            const float* row = matrix.weights + (gate * matrix.units + unit) * matrix.depth;
            float* lane = buffer.data() + matrix.column(gate, unit / lanes) * stride_ + unit % lanes;
            lane[0] = matrix.bias(gate, unit);
            for (size_t k = 0; k < matrix.depth; ++k) {
                lane[(1 + k) * lanes] = row[k];
            }
        }
    }
    buffer_ = shared(std::move(buffer));
}

}  // namespace ov_gru::kernel
