// Runs Pipeline with a second thread that is early or late, and a first stage that may fail. Exits with 1 on a fault.

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "kernel/pipeline.hpp"

namespace {

using ov_gru::kernel::Range;

constexpr Range kSteps{5, 104};

bool runs_in_order(bool together, bool failing) {
    std::atomic<size_t> led{kSteps.begin}, followed{kSteps.begin}, failures{0};
    std::atomic<bool> in_order{true};
    const auto first = [&](Range steps) {
        std::this_thread::sleep_for(std::chrono::microseconds(300));
        if (failing && steps.end > 50) {
            throw std::runtime_error("failing");
        }
        if (led.exchange(steps.end) != steps.begin) {
            in_order = false;
        }
    };
    const auto second = [&](Range steps) {
        if (followed.exchange(steps.end) != steps.begin || steps.end > led) {
            in_order = false;
        }
    };
    ov_gru::kernel::Pipeline pipeline(first, second, kSteps, 8);
    const auto join = [&] {
        try {
            pipeline.join();
        } catch (const std::runtime_error&) {
            ++failures;
        }
    };
    std::thread other(join);
    if (together) {
        join(), other.join();
    } else {
        other.join(), join();
    }
    return in_order && (failing ? failures == 1 : failures == 0 && followed == kSteps.end);
}

}  // namespace

int main() {
    for (const bool together : {false, true}) {
        for (const bool failing : {false, true}) {
            if (!runs_in_order(together, failing)) {
                std::printf("out of order: together %d, failing %d\n", together, failing);
                return 1;
            }
        }
    }
}
