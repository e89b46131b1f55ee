// Finds by trial how many threads a short call is fastest on.
//
// No model of costs can tell: it depends on how far apart the cores are, and on what else they run. The number of
// threads never changes a result, so every so often some calls try another.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace ov_gru::kernel {

class Tuner {
public:
    // For the next call, which can keep `most` busy.
    size_t threads(size_t most) {
        most_ = most, settled_ = std::min(settled_, most);
        return trial_ ? std::min(trial_, most) : settled_;
    }

    // Of that call. Calls that share a tuner may differ in their cost.
    void record(double seconds, size_t cost) {
        latest_[calls_++ % latest_.size()] = seconds / cost, seconds_ += seconds;
        if (calls_ < length_ * kLeastCalls || seconds_ < length_ * kLeastSeconds) {
            return;
        }
        auto sorted = latest_;
        std::sort(sorted.begin(), sorted.end());
        const double pace = sorted[sorted.size() / 2];
        if (!trial_) {
            settled_pace_ = pace, length_ = 1;
            goes_up_ = settled_ == 1 || (settled_ < most_ && goes_up_);
            trial_ = goes_up_ ? std::min(2 * settled_, most_) : (settled_ + 1) / 2;
        } else {
            const bool wins = goes_up_ ? pace * kWorthMore < settled_pace_ : pace < settled_pace_ * kWorthMore;
            settled_ = wins ? trial_ : settled_, trial_ = 0;
            const bool goes_on = wins && settled_ > 1 && settled_ < most_;
            length_ = goes_on ? 1 : kTrialsApart, goes_up_ = goes_up_ == wins;
        }
        calls_ = 0, seconds_ = 0;
    }

private:
    // A trial lasts until threads have woken and caches have filled, and only its last calls count.
    static constexpr size_t kLeastCalls = 12, kTrialsApart = 16;
    static constexpr double kLeastSeconds = 2.5e-3;
    static constexpr double kWorthMore = 1.12;  // the gain that justifies more threads

    size_t most_ = 1, settled_ = SIZE_MAX, trial_ = 0;  // 0 between trials
    bool goes_up_ = false;
    size_t length_ = 2;  // of this stretch of calls, in trials
    size_t calls_ = 0;
    double seconds_ = 0, settled_pace_ = 0;
    std::array<double, 7> latest_{};
};

}  // namespace ov_gru::kernel
