// Takes several parts through the same phases, with no part ever more than a phase ahead of another.
//
// A phase can last under a microsecond, too short to fork and join threads for it. A barrier will not do either, as
// OpenVINO's pool does not promise that a thread ever arrives. So a thread claims its own part in each phase, and then
// any part that nobody has claimed. It only ever waits for work that is under way, and one thread can do it all.

#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "kernel/processor.hpp"

namespace ov_gru::kernel {

class Lockstep {
public:
    Lockstep(size_t parts, size_t phases) : progress_(parts), phases_(phases) {}

    // Returns when all phases are complete. Calls run(part, phase) for this thread's share of them.
    template <typename Run>
    void work(size_t own_part, const Run& run) {
        const auto try_to_run = [&](size_t part, size_t phase) {
            const bool claimed = claim(part, phase);
            if (claimed) {
                run(part, phase);
                progress_[part].completed.store(phase + 1, std::memory_order_release);
            }
            return claimed;
        };
        size_t patience = 0;  // a look at another thread's claims slows that thread, so first give it time to finish
        for (size_t phase = 0; phase < phases_; ++phase) {
            try_to_run(own_part, phase);
            bool stood_in = false;
            for (size_t offset = 1; offset <= progress_.size(); ++offset) {
                const size_t part = (own_part + offset) % progress_.size();
                for (size_t spins = 0; !is_complete(part, phase); ++spins) {
                    if (spins == patience) {
                        stood_in |= try_to_run(part, phase);
                    } else if (spins < kSpinsBeforeYielding) {
                        relax();
                    } else {
                        std::this_thread::yield();
                    }
                }
            }
            patience = stood_in ? 0 : kSpinsBeforeClaiming;
        }
    }

private:
    static constexpr size_t kSpinsBeforeClaiming = 64, kSpinsBeforeYielding = 4096;
    static constexpr size_t kApart = 128;  // processors fetch cache lines in pairs

    // Counts of phases.
    struct Progress {
        alignas(kApart) std::atomic<size_t> claimed{0};
        alignas(kApart) std::atomic<size_t> completed{0};
    };

    bool claim(size_t part, size_t phase) {
        auto& claimed = progress_[part].claimed;
        return claimed.load(std::memory_order_relaxed) == phase &&
               claimed.compare_exchange_strong(phase, phase + 1, std::memory_order_relaxed);
    }

    bool is_complete(size_t part, size_t phase) const {
        return progress_[part].completed.load(std::memory_order_acquire) > phase;
    }

    std::vector<Progress> progress_;
    const size_t phases_;
};

}  // namespace ov_gru::kernel
