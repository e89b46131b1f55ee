#include "kernel/network.hpp"

#include <algorithm>

#include "kernel/pipeline.hpp"
#include "kernel/threads.hpp"

namespace ov_gru::kernel {
namespace {

// Steps for the second thread of a pipeline to lag behind. Fewer start it sooner; more make better products.
size_t lag_for(size_t steps) {
    return steps < 48 ? 4 : steps < 256 ? 8 : 32;
}

}  // namespace

Network::Network(Program program, const Pools& pools)
    : program_(std::move(program)),
      instruction_set_(choose_instruction_set()),
      runs_(schedule(program_)),
      needs_(program_.values().size()) {
    for (const Line& line : program_.lines()) {
        line.layer->pack(pools, instruction_set_);
        for (const ValueId operand : line.operands) {
            needs_[operand].is_read = true;
        }
    }
    for (const auto& parts : program_.outputs()) {
        for (const ValueId part : parts) {
            needs_[part].destination = output_parts_.size();
            output_parts_.push_back(part);
        }
    }
}

size_t Network::most_bytes_per_step(const Run& run) const {
    size_t most = 0;
    for (size_t index = run.layers.begin; index < run.layers.end; ++index) {
        most = std::max(most, program_.lines()[index].layer->bytes_per_step());
    }
    return most;
}

Network::Call::Call(const Network& network, size_t batch)
    : network_(network), lines_(network.program_.lines()), batch_(batch) {
    const std::lock_guard lock(network.mutex_);
    if (!network.idle_.empty()) {
        space_ = std::move(network.idle_.back());
        network.idle_.pop_back();
        return;
    }
    network.idle_.reserve(++network.workspaces_);  // so that the destructor cannot fail
    space_ = std::make_unique<Workspace>();
    space_->values.resize(network.needs_.size());
    space_->buffers.resize(network.needs_.size());
    space_->masks.resize(network.program_.input_count());
    space_->destinations.resize(network.output_parts_.size());
    space_->layers.resize(lines_.size());
}

Network::Call::~Call() {
    const std::lock_guard lock(network_.mutex_);
    network_.idle_.push_back(std::move(space_));
}

void Network::Call::run() {
    const FlushingDenormals flushing;
    const size_t threads = parallel_get_max_threads();
    for (const Run& run : network_.runs_) {
        for (size_t index = run.layers.begin; index < run.layers.end; ++index) {
            place_results(lines_[index]);
        }
        run_layers(run, threads);
    }
    for (size_t part = 0; part < network_.output_parts_.size(); ++part) {
        const View &value = space_->values[network_.output_parts_[part]], &destination = space_->destinations[part];
        if (value.data != destination.data) {
            copy(value, destination, batch_);
        }
    }
}

// Straight in an output where they fit it, and nowhere if nothing needs them.
void Network::Call::place_results(const Line& line) {
    for (ValueId id = line.results.begin; id < line.results.end; ++id) {
        const Value& value = network_.program_.values()[id];
        const Need& need = network_.needs_[id];
        const size_t steps = value.kind == Value::kRows ? 1 : space_->values[line.sources[0]].steps;
        const size_t lanes = network_.instruction_set_.lanes, stride = divide_up(value.width, lanes) * lanes;
        View& view = space_->values[id] = {nullptr, steps, value.width, steps * stride, stride};
        if (need.destination && !value.is_padded) {
            view = space_->destinations[*need.destination];
        } else if (need.is_read || value.is_padded) {
            view.data = space_->buffers[id].reserve(batch_ * steps * stride);
        }
    }
}

// Whole layers on each thread seldom meet, where the slices of one layer meet after every product. But slices divide R
// among their cores' caches, which matters more for a large one.
void Network::Call::run_layers(const Run& run, size_t threads) {
    constexpr size_t kCacheOfACore = 1 << 20, kSlowToSlice = 1 << 18;    // bytes of R
    constexpr size_t kWorthAPipeline = 800'000, kFewestToPipeline = 12;  // cost and steps

    const size_t steps = space_->values[lines_[run.layers.begin].sources[0]].steps;
    const size_t cost = batch_ * steps * run.cost;
    if (run.kind == Run::kTwins && threads_for(cost, threads) > 1 &&
        network_.most_bytes_per_step(run) <= threads / 2 * kCacheOfACore) {
        return in_parallel(2, [&](size_t twin) { run_layer(run.layers.begin + twin, {0, steps}, threads / 2); });
    }
    if (run.kind == Run::kPipeline && threads > 1 && batch_ == 1 && cost >= kWorthAPipeline &&
        steps >= kFewestToPipeline && network_.most_bytes_per_step(run) <= kSlowToSlice) {
        return run_pipeline(run, steps);
    }
    for (size_t index = run.layers.begin; index < run.layers.end; ++index) {
        run_layer(index, {0, steps}, threads);
    }
}

void Network::Call::run_pipeline(const Run& run, size_t steps) {
    constexpr size_t kMostAhead = 256;  // steps; it bounds the memory for what is done ahead

    const Layer* divided = run.runs_ahead ? lines_[run.second].layer.get() : nullptr;
    const size_t width = divided ? divided->ahead_width() : 0, room = std::min(steps, kMostAhead);
    const View ahead{divided ? space_->ahead.reserve(room * width) : nullptr, room, width, 0, width};
    for (size_t first = 0; first < steps; first += room) {
        const auto ahead_at = [=](Range own) { return steps_of(ahead, {own.begin - first, own.end - first}); };
        const auto lead = [&](Range own) {
            for (size_t index = run.layers.begin; index < run.second; ++index) {
                run_layer(index, own, 1);
            }
            if (divided) {
                divided->run_ahead(sources_of(run.second, own, space_->leader.sources), ahead_at(own));
            }
        };
        const auto follow = [&](Range own) {
            for (size_t index = run.second; index < run.layers.end; ++index) {
                run_layer(index, own, 1, index == run.second ? ahead_at(own) : View{});
            }
        };
        Pipeline pipeline(lead, follow, {first, std::min(first + room, steps)}, lag_for(steps));
        in_parallel(2, [&](size_t) { pipeline.join(); });
    }
}

Sources Network::Call::sources_of(size_t index, Range steps, std::vector<View>& views) const {
    views.clear();
    for (const ValueId source : lines_[index].sources) {
        views.push_back(steps_of(space_->values[source], steps));
    }
    return {views.data(), views.size()};
}

void Network::Call::run_layer(size_t index, Range steps, size_t threads, const View& ahead) {
    auto& own = space_->layers[index];
    const Sources x = sources_of(index, steps, own.sources);
    lines_[index].layer->run(
        {batch_, steps, threads, x, ahead, space_->values.data(), space_->masks.data(), own.scratch});
}

}  // namespace ov_gru::kernel
