// Deals work out to OpenVINO's threads.

#pragma once

#include <algorithm>
#include <map>
#include <openvino/core/parallel.hpp>

#include "kernel/processor.hpp"

namespace ov_gru::kernel {

// How many of the threads it pays to hand work of this cost to. layer.hpp has the unit.
inline size_t threads_for(size_t cost, size_t threads) {
    constexpr size_t kWorthAThread = 30'000;
    return std::clamp<size_t>(cost / kWorthAThread, 1, threads);
}

inline Range share(size_t total, size_t index, size_t count) {
    return count == 1 ? Range{0, total} : Range{total * index / count, total * (index + 1) / count};
}

// A single task stays on the calling thread, which must be flushing denormals already.
template <typename Task>
void in_parallel(size_t count, const Task& task) {
    if (count == 1) {
        return task(0);
    }
    if (count > 1) {
        ov::parallel_for(count, [&](size_t index) {
            const FlushingDenormals flushing;
            task(index);
        });
    }
}

// Keeps work to a number of threads. Any task wakes all threads of the arena that it is in, and those without work
// then spin. So a call that needs fewer than its stream has, or that has no stream, gets an arena of its own.
class Team {
public:
    size_t size() const { return threads_; }

    void resize(size_t threads) { threads_ = threads; }

    template <typename Work>
    void run(const Work& work) {
        if (threads_ == 1 || threads_ == size_t(parallel_get_max_threads())) {
            return work();
        }
        arenas_.try_emplace(threads_, int(threads_)).first->second.execute(work);
    }

private:
    size_t threads_ = 1;
    std::map<size_t, tbb::task_arena> arenas_;
};

}  // namespace ov_gru::kernel
