// Threads that each run all of a loop by themselves, and divide nothing but its large products.
//
// A step of one row lasts a few microseconds, and most of that it waits for weights. To hand a product to another
// thread and get it back would take as long. Here each thread multiplies by its own columns, which stay in its core's
// cache, and only the sums cross over. Every thread has all it needs to go on alone.

#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "kernel/buffer.hpp"
#include "kernel/stalls.hpp"

namespace ov_gru::kernel {

class Chorus {
public:
    static constexpr size_t kLeastShare = 8'000;  // multiply-adds

    // Calls work(voice) on up to so many threads. The call for voice 0 is certain, and only it is to give results.
    void perform(size_t threads, const std::function<void(size_t voice)>& work);
    // Whether the other voices may stop.
    bool is_over() const { return is_over_.load(std::memory_order_relaxed); }

private:
    friend void multiply_together(const Product& product, size_t lanes);

    struct alignas(kApart) Message {
        std::atomic<size_t> number{0};
        Buffer sums;
    };

    struct Voice {
        Message by_turns[2];  // no voice gets more than one product ahead of another
        alignas(kApart) size_t products = 0;
        Stalls stalls;
    };

    size_t gather(size_t threads);
    void multiply(const Product& product, size_t lanes, size_t voice);
    bool await(const Message& message, size_t number, Stalls& stalls);

    std::vector<Voice> voices_;
    alignas(kApart) std::atomic<size_t> arrived_{0};
    std::atomic<size_t> count_{0};  // of those that came in time; 0 until that is known
    std::atomic<bool> is_over_{false};
};

}  // namespace ov_gru::kernel
