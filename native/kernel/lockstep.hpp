// Takes several parts through the same phases, with no part ever more than a phase ahead of another.
//
// A phase can last under a microsecond, too short to fork and join threads for it. A barrier will not do either, as
// OpenVINO's pool does not promise that a thread ever arrives. So a thread claims its own part in each phase, and then
// any part that nobody has claimed. It only ever waits for work that is under way, and one thread can do it all.

#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "kernel/processor.hpp"
#include "kernel/stalls.hpp"

namespace ov_gru::kernel {

// Calls run(part, phase) once for each pair, after every part's previous phase.
template <typename Run>
class Lockstep {
public:
    Lockstep(const Run& run, size_t parts, size_t phases)
        : run_(run), progress_(parts), phases_(phases), staying_(parts) {}

    // To be called once for each part, from any threads and in any order.
    void join(size_t own_part) {
        Waiter waiter{0, no_stalls_};
        for (size_t phase = 0; phase < phases_; ++phase) {
            if (progress_[own_part].dismissed.load(std::memory_order_relaxed) && staying_.fetch_sub(1) > 1) {
                return;
            }
            try_to_run(own_part, phase);
            bool stood_in = false;
            for (size_t part = 0; part < progress_.size(); ++part) {
                stood_in |= await(part, phase, waiter);
            }
            waiter.patience = stood_in ? 0 : kSpinsBeforeClaiming;
        }
    }

private:
    static constexpr size_t kSpinsBeforeClaiming = 64;

    struct Progress {
        alignas(kApart) std::atomic<size_t> claimed{0};  // phases
        std::atomic<bool> dismissed{false};
        alignas(kApart) std::atomic<size_t> finished{0};
    };

    struct Waiter {
        size_t patience = 0;  // a look at another thread's claims slows that thread, so first give it time to finish
        Stalls stalls;
    };

    bool try_to_run(size_t part, size_t phase) {
        auto& claimed = progress_[part].claimed;
        size_t expected = phase;
        if (claimed.load(std::memory_order_relaxed) != phase ||
            !claimed.compare_exchange_strong(expected, phase + 1, std::memory_order_relaxed)) {
            return false;
        }
        run_(part, phase);
        progress_[part].finished.store(phase + 1, std::memory_order_release);
        return true;
    }

    // Returns once the part has finished the phase, and tells whether this thread had to run it.
    bool await(size_t part, size_t phase, Waiter& waiter) {
        for (size_t spins = 0; progress_[part].finished.load(std::memory_order_acquire) <= phase; ++spins) {
            if (spins == waiter.patience && try_to_run(part, phase)) {
                return true;
            }
            if (spins < kSpinsBeforeYielding) {
                relax();
            } else if (waiter.stalls.yield_in_vain()) {
                progress_[part].dismissed.store(true, std::memory_order_relaxed);
            }
        }
        return false;
    }

    const Run& run_;
    std::vector<Progress> progress_;
    const size_t phases_;
    const Stalls no_stalls_;
    std::atomic<ptrdiff_t> staying_;  // the last thread may not leave
};

}  // namespace ov_gru::kernel
