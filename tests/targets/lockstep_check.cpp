// Runs Lockstep with more threads than a test machine has, some of them late or slow. Exits with 1 on a fault.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "kernel/lockstep.hpp"

namespace {

constexpr size_t kPhases = 300;

// Only the first `punctual` parts have threads. The others join when all is over, as a busy pool's tasks do.
bool runs_in_order(size_t parts, size_t punctual, bool stalling) {
    std::vector<std::atomic<size_t>> finished(parts);
    std::atomic<bool> in_order{true};
    const auto run = [&](size_t part, size_t phase) {
        if (stalling && phase % 30 == part) {
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
        for (const auto& count : finished) {
            if (const size_t phases = count; phases != phase && phases != phase + 1) {
                in_order = false;
            }
        }
        if (finished[part]++ != phase) {
            in_order = false;
        }
    };
    ov_gru::kernel::Lockstep lockstep(run, parts, kPhases);
    std::vector<std::thread> threads;
    for (size_t part = 0; part < punctual; ++part) {
        threads.emplace_back([&, part] { lockstep.join(part); });
    }
    for (auto& thread : threads) {
        thread.join();
    }
    for (size_t part = punctual; part < parts; ++part) {
        lockstep.join(part);
    }
    for (const auto& count : finished) {
        in_order = in_order && count == kPhases;
    }
    return in_order;
}

}  // namespace

int main() {
    for (const size_t parts : {2, 3, 8}) {
        for (const size_t punctual : {size_t{0}, size_t{1}, parts - 1, parts}) {
            for (const bool stalling : {false, true}) {
                if (!runs_in_order(parts, punctual, stalling)) {
                    std::printf("out of order: %zu parts, %zu punctual, stalling %d\n", parts, punctual, stalling);
                    return 1;
                }
            }
        }
    }
}
