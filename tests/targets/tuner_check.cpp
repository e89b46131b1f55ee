// The tuner settles on the fastest number of threads, and follows when that changes.

#include <cstdio>
#include <cstdlib>
#include <map>

#include "kernel/tuner.hpp"

namespace {

void expect_mostly(ov_gru::kernel::Tuner& tuner, const std::map<size_t, double>& microseconds, size_t expected) {
    constexpr size_t kToSettle = 10'000, kCounted = 10'000;

    size_t count = 0;
    for (size_t call = 0; call < kToSettle + kCounted; ++call) {
        const size_t threads = tuner.threads(microseconds.rbegin()->first), cost = 1 + call % 2;
        const double disturbed = call % 50 == 0 ? 10 : 1;
        tuner.record(1e-6 * microseconds.at(threads) * cost * disturbed, cost);
        count += call >= kToSettle && threads == expected;
    }
    if (count < 0.85 * kCounted) {
        std::printf("only %zu of %zu calls had %zu threads\n", count, kCounted, expected);
        std::exit(1);
    }
}

}  // namespace

int main() {
    ov_gru::kernel::Tuner tuner;
    expect_mostly(tuner, {{1, 100}, {2, 60}}, 2);
    expect_mostly(tuner, {{1, 100}, {2, 130}}, 1);
    expect_mostly(tuner, {{1, 100}, {2, 99}}, 1);
    expect_mostly(tuner, {{1, 400}, {2, 220}, {4, 150}, {8, 200}, {16, 300}}, 4);
    expect_mostly(tuner, {{1, 400}, {2, 220}, {4, 150}, {8, 100}, {16, 70}}, 16);
    expect_mostly(tuner, {{1, 40}, {2, 50}, {4, 60}, {8, 70}, {16, 80}}, 1);
}
