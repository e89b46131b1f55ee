// The time that a thread spends waiting for another, which may have lost its core.

#pragma once

#include <chrono>
#include <thread>

namespace ov_gru::kernel {

class Stalls {
public:
    // Tells whether waiting has taken longer than working. Doing the other's work takes at most as long as one's own.
    bool yield_in_vain() {
        constexpr std::chrono::microseconds kHarmless{500};  // such as a thread that is slow to wake

        const auto before = Clock::now();
        std::this_thread::yield();
        const auto after = Clock::now();
        stalled_ += after - before;
        return stalled_ > kHarmless && 2 * stalled_ > after - start_;
    }

private:
    using Clock = std::chrono::steady_clock;

    Clock::time_point start_ = Clock::now();
    Clock::duration stalled_{};
};

}  // namespace ov_gru::kernel
