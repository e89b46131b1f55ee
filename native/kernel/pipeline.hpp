// Has one thread follow another through a sequence of steps.
//
// The leader never waits for the follower, so the distance between their cores hardly slows it. Whichever thread
// arrives first leads, as OpenVINO's pool does not promise that a second one arrives before the first has left.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>

#include "kernel/processor.hpp"

namespace ov_gru::kernel {

// Calls first(steps) for one chunk after the other, and second(steps) for all that is ready since its last call.
template <typename First, typename Second>
class Pipeline {
public:
    Pipeline(const First& first, const Second& second, Range steps, size_t chunk)
        : first_(first), second_(second), steps_(steps), chunk_(chunk), led_(steps.begin) {}

    // To be called twice, from any threads.
    void join() { has_leader_.exchange(true) ? follow() : lead(); }

private:
    static constexpr size_t kAbandoned = SIZE_MAX;

    void lead() try {
        for (size_t begin = steps_.begin, end; begin < steps_.end; begin = end) {
            end = std::min(begin + chunk_, steps_.end);
            first_(Range{begin, end});
            led_.store(end, std::memory_order_release);
        }
    } catch (...) {
        led_ = kAbandoned;
        throw;
    }

    void follow() {
        for (size_t begin = steps_.begin, end; begin < steps_.end; begin = end) {
            for (size_t spins = 0; (end = led_.load(std::memory_order_acquire)) == begin; ++spins) {
                spins < kSpinsBeforeYielding ? relax() : std::this_thread::yield();
            }
            if (end != kAbandoned) {
                second_(Range{begin, end});
            }
        }
    }

    const First& first_;
    const Second& second_;
    const Range steps_;
    const size_t chunk_;
    std::atomic<bool> has_leader_{false};
    alignas(kApart) std::atomic<size_t> led_;
};

}  // namespace ov_gru::kernel
