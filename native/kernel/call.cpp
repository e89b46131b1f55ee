#include "kernel/call.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/pipeline.hpp"

namespace ov_gru::kernel {
namespace {

// Steps for the second thread of a pipeline to lag behind. Fewer start it sooner; more make better products.
size_t lag_for(size_t steps) {
    return steps < 48 ? 4 : steps < 256 ? 8 : 32;
}

}  // namespace

Call::Call(std::shared_ptr<const Network> network)
    : network_(std::move(network)),
      program_(network_->program()),
      stores_(program_.values().size()),
      is_port_(stores_.size()),
      layers_(program_.lines().size()) {
    std::fill_n(is_port_.begin(), program_.input_count(), true);
    for (const Output& output : program_.outputs()) {
        is_port_[output.value] = true;
    }
    for (size_t index = 0; index < program_.constants().size(); ++index) {
        stores_[program_.constants()[index].value] = network_->constant(index);
    }
}

void Call::plan(const std::vector<int64_t>& axes, size_t threads) {
    if (threads == allowed_ && axes == axes_) {
        return;
    }
    allowed_ = 0;
    program_.measure(axes.data(), sizes_);
    placement_.place(program_, sizes_);
    cost_ = total_cost(placement_);
    share_among(cost_ < kWorthThreads ? 1 : threads);
    axes_ = axes, allowed_ = threads, useful_ = team_.size();
}

void Call::share_among(size_t threads) {
    threads_ = 0;
    schedule(placement_, threads, runs_);
    float* memory = temporaries_.reserve(allot_memory(placement_, runs_, offsets_));
    for (Store store = 0; store < stores_.size(); ++store) {
        stores_[store] = placement_.store_sizes[store] > 0 ? memory + offsets_[store] : stores_[store];
    }
    slots_on_ports_.clear();
    for (size_t slot = 0; slot < placement_.origins.size(); ++slot) {
        if (const Origin& origin = placement_.origins[slot]; origin.has_data && is_port_[origin.store]) {
            slots_on_ports_.push_back(slot);
        } else if (origin.has_data) {
            placement_.views[slot].data = stores_[origin.store] + origin.offset;
        }
    }
    size_t most = 1;
    for (const Run& run : runs_) {
        most = std::max(most, run.threads);
    }
    team_.resize(most), threads_ = threads;
}

void Call::output_shape(size_t output, std::vector<size_t>& shape) const {
    shape.clear();
    for (const SizeId size : program_.values()[program_.outputs()[output].value].shape) {
        shape.push_back(sizes_[size]);
    }
}

void Call::run(float* const* ports) {
    constexpr size_t kSureOfThreads = 40'000'000;  // a trial with fewer would hold such a call up for milliseconds
    // A thread spins for about a millisecond after its work. Short calls that come at a stream's pace wake none.
    constexpr size_t kWorthWaking = 10'000'000;
    constexpr std::chrono::microseconds kRest{300};

    if (useful_ == 1 || cost_ >= kSureOfThreads) {
        return run_all(ports);
    }
    const auto start = Clock::now();
    Tuner& tuner = tuners_[std::ilogb(cost_)];
    const bool stays_alone = cost_ < kWorthWaking && start - last_end_ > kRest;
    const size_t chosen = stays_alone ? 1 : tuner.threads(useful_);
    if (const size_t threads = chosen == useful_ ? allowed_ : chosen; threads != threads_) {
        share_among(threads);
    }
    run_all(ports);
    last_end_ = Clock::now();
    if (!stays_alone) {
        tuner.record(std::chrono::duration<double>(last_end_ - start).count(), cost_);
    }
}

void Call::run_within(float* const* ports) {
    take(ports);
    for (const Run& run : runs_) {
        run_jobs(run);
    }
}

void Call::take(float* const* ports) {
    std::copy_n(ports, program_.input_count(), stores_.begin());
    ports += program_.input_count();
    for (const Output& output : program_.outputs()) {
        stores_[output.value] = *ports++;
    }
    for (const size_t slot : slots_on_ports_) {
        placement_.views[slot].data = stores_[placement_.origins[slot].store] + placement_.origins[slot].offset;
    }
}

void Call::run_all(float* const* ports) {
    team_.run([&] {
        const FlushingDenormals flushing;
        run_within(ports);
    });
}

void Call::run_jobs(const Run& run) {
    switch (run.kind) {
        case Run::kAlone:
            return run_whole(run.jobs.begin, threads_);
        case Run::kTwins:
            return in_parallel(2, [&](size_t twin) { run_whole(run.jobs.begin + twin, threads_ / 2); });
        case Run::kPipeline:
            return run_pipeline(run);
    }
}

void Call::run_pipeline(const Run& run) {
    constexpr size_t kMostAhead = 256;  // steps; it bounds the memory for what is done ahead

    const size_t steps = placement_.views[placement_.jobs[run.jobs.begin].slots.begin].steps;
    const Layer* divided = run.runs_ahead ? placement_.jobs[run.second].layer : nullptr;
    const size_t width = divided ? divided->ahead_width() : 0, room = std::min(steps, kMostAhead);
    const View ahead{divided ? ahead_.reserve(room * width) : nullptr, 1, room, width, 0, ptrdiff_t(width), 1};
    for (size_t first = 0; first < steps; first += room) {
        const auto ahead_at = [=](Range own) { return steps_of(ahead, {own.begin - first, own.end - first}); };
        const auto lead = [&](Range own) {
            for (size_t job = run.jobs.begin; job < run.second; ++job) {
                run_steps(job, own, {});
            }
            if (divided) {
                divided->run_ahead(sources_of(run.second, own, leader_.sources), ahead_at(own));
            }
        };
        const auto follow = [&](Range own) {
            for (size_t job = run.second; job < run.jobs.end; ++job) {
                run_steps(job, own, job == run.second ? ahead_at(own) : View{});
            }
        };
        Pipeline pipeline(lead, follow, {first, std::min(first + room, steps)}, lag_for(steps));
        in_parallel(2, [&](size_t) { pipeline.join(); });
    }
}

void Call::run_whole(size_t index, size_t threads) {
    const Job& job = placement_.jobs[index];
    const View* views = &placement_.views[job.slots.begin];
    const Sources x{views, program_.lines()[job.line].source_count};
    for (size_t repeat = 0; repeat < job.repeats; ++repeat) {
        if (job.repeats > 1) {
            point(job, repeat);
        }
        job.layer->run({{0, views->steps}, threads, x, kNoView, views, layers_[job.line].scratch});
    }
}

void Call::run_steps(size_t index, Range steps, const View& ahead) {
    const Job& job = placement_.jobs[index];
    OfLayer& own = layers_[job.line];
    job.layer->run(
        {steps, 1, sources_of(index, steps, own.sources), ahead, &placement_.views[job.slots.begin], own.scratch});
}

// Gives the job's views their data, at one place along the outer axes.
void Call::point(const Job& job, size_t repeat) {
    for (size_t slot = job.slots.begin; slot < job.slots.end; ++slot) {
        const Origin& origin = placement_.origins[slot];
        ptrdiff_t offset = origin.offset;
        for (size_t axis = kOuterAxes - 1, left = repeat; left > 0; left /= job.outer_sizes[axis--]) {
            offset += ptrdiff_t(left % job.outer_sizes[axis]) * origin.outer_strides[axis];
        }
        placement_.views[slot].data = origin.has_data ? stores_[origin.store] + offset : nullptr;
    }
}

Sources Call::sources_of(size_t index, Range steps, std::vector<View>& views) const {
    const Job& job = placement_.jobs[index];
    views.resize(program_.lines()[job.line].source_count);
    for (size_t source = 0; source < views.size(); ++source) {
        views[source] = steps_of(placement_.views[job.slots.begin + source], steps);
    }
    return {views.data(), views.size()};
}

}  // namespace ov_gru::kernel
