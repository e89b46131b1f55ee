// Runs a network. It keeps its plan and its memory, so a call at the sizes of the last one allocates nothing.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "kernel/network.hpp"
#include "kernel/schedule.hpp"
#include "kernel/tuner.hpp"

namespace ov_gru::kernel {

constexpr size_t kWorthThreads = 250'000;  // a call of less cost stays on one

// Inputs that do not fit the program throw std::invalid_argument.
class Call {
public:
    explicit Call(std::shared_ptr<const Network> network);

    const Network& network() const { return *network_; }
    // Takes the axes of all inputs, one after the other, and the most threads to use.
    void plan(const std::vector<int64_t>& axes, size_t threads);
    void output_shape(size_t output, std::vector<size_t>& shape) const;
    // Takes the address of each input and then of each output, for the sizes of the plan.
    void run(float* const* ports);
    // The same as part of another call's task, whose threads it has.
    void run_within(float* const* ports);

private:
    using Clock = std::chrono::steady_clock;

    struct alignas(kApart) OfLayer {  // threads write to different ones
        std::vector<View> sources;
        std::shared_ptr<void> scratch;
    };

    void share_among(size_t threads);
    void take(float* const* ports);
    void run_all(float* const* ports);
    void run_jobs(const Run& run);
    void run_pipeline(const Run& run);
    void run_whole(size_t job, size_t threads);
    void run_steps(size_t job, Range steps, const View& ahead);
    void point(const Job& job, size_t repeat);
    Sources sources_of(size_t job, Range steps, std::vector<View>& views) const;

    const std::shared_ptr<const Network> network_;
    const Program& program_;

    std::vector<int64_t> axes_, sizes_;
    size_t allowed_ = 0;  // threads; 0 without a plan
    size_t useful_ = 0;   // of those
    size_t threads_ = 0;  // that the runs are made for
    size_t cost_ = 0;
    std::map<int, Tuner> tuners_;                            // by the cost's power of 2
    Clock::time_point last_end_ = Clock::time_point::max();  // a first call has had no rest
    Placement placement_;
    std::vector<Run> runs_;
    std::vector<size_t> offsets_;
    Team team_;

    Buffer temporaries_, ahead_;
    std::vector<float*> stores_;
    std::vector<bool> is_port_;           // by store
    std::vector<size_t> slots_on_ports_;  // no other's data moves between calls
    std::vector<OfLayer> layers_;
    OfLayer leader_;  // for what one thread of a pipeline does ahead for the other
};

}  // namespace ov_gru::kernel
