// Memory for vectors.

#pragma once

#include <memory>
#include <new>

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

constexpr size_t divide_up(size_t total, size_t size) {
    return (total + size - 1) / size;
}

// An odd number of cache lines, so that rows do not compete for the same sets of the cache.
constexpr size_t padded_stride(size_t floats) {
    return (divide_up(floats, kCacheLine) | 1) * kCacheLine;
}

// Uninitialised floats that start on a cache line. It only ever grows.
class Buffer {
public:
    // What it held is lost if it has to grow.
    float* reserve(size_t size) {
        if (size > size_) {
            floats_.reset(), size_ = 0;
            floats_.reset(static_cast<float*>(::operator new(size * sizeof(float), kAlignment))), size_ = size;
        }
        return floats_.get();
    }

    float* data() const { return floats_.get(); }
    size_t size() const { return size_; }

private:
    static constexpr std::align_val_t kAlignment{kApart};
    struct Free {
        void operator()(float* floats) const { ::operator delete(floats, kAlignment); }
    };
    std::unique_ptr<float, Free> floats_;
    size_t size_ = 0;
};

}  // namespace ov_gru::kernel
