#include "kernel/network.hpp"

#include <algorithm>

#include "kernel/pipeline.hpp"
#include "kernel/threads.hpp"

namespace ov_gru::kernel {
namespace {

View steps_of(const View& view, Range steps) {
    float* data = view.data ? view.data + steps.begin * view.step_stride : nullptr;
    return {data, steps.end - steps.begin, view.width, view.row_stride, view.step_stride};
}

// Steps for the second thread of a pipeline to lag behind. Fewer start it sooner; more make better products.
size_t lag_for(size_t steps) {
    return steps < 48 ? 4 : steps < 256 ? 8 : 32;
}

// Steps that `mask` leaves out become zeros.
void copy(const View& from, const View& to, size_t batch, const uint8_t* mask = nullptr) {
    for (size_t row = 0; row < batch; ++row) {
        for (size_t step = 0; step < from.steps; ++step) {
            float* place = to.data + row * to.row_stride + step * to.step_stride;
            if (mask && !mask[row * from.steps + step]) {
                std::fill_n(place, from.width, 0.0f);
            } else {
                std::copy_n(from.data + row * from.row_stride + step * from.step_stride, from.width, place);
            }
        }
    }
}

}  // namespace

Network::Network(std::shared_ptr<const Program> program, Weights weights)
    : program_(std::move(program)), instruction_set_(choose_instruction_set()), runs_(schedule(*program_)) {
    for (const auto& parts : program_->outputs()) {
        output_parts_.insert(output_parts_.end(), parts.begin(), parts.end());
    }
    const auto& layers = program_->layers();
    stages_.reserve(layers.size());
    for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
        Stage& stage = stages_.emplace_back();
        if (layer->kind == Layer::kGru) {
            stage.weights.emplace<Recurrence>(instruction_set_, *layer, weights);
        } else if (layer->kind == Layer::kDense) {
            const auto bias = [&](size_t, size_t unit) { return weights.biases[unit]; };
            const auto column = [](size_t, size_t block) { return block; };
            const Matrix matrix{1,    layer->units, layer->width, weights.input, weights.format, weights.scales,
                                bias, column};
            stage.weights.emplace<PackedMatrix>(matrix, instruction_set_);
        }
        const auto counts = weight_counts(*layer);
        weights.input += counts.input, weights.recurrent += counts.recurrent, weights.biases += counts.biases;
        weights.scales += weights.scales ? counts.scales : 0;

        stage.is_read = std::any_of(layer + 1, layers.end(), [&](auto& later) { return reads(later, layer->result); });
        const auto part = std::find(output_parts_.begin(), output_parts_.end(), layer->result);
        if (part != output_parts_.end()) {
            stage.destination = part - output_parts_.begin();
        }
    }
}

size_t Network::most_recurrent_bytes(const Run& run) const {
    size_t most = 0;
    for (size_t index = run.layers.begin; index < run.layers.end; ++index) {
        if (const auto* recurrence = std::get_if<Recurrence>(&stages_[index].weights)) {
            most = std::max(most, recurrence->recurrent_bytes());
        }
    }
    return most;
}

Network::Call::Call(const Network& network, size_t batch)
    : network_(network), layers_(network.program_->layers()), batch_(batch) {
    const std::lock_guard lock(network.mutex_);
    if (!network.idle_.empty()) {
        space_ = std::move(network.idle_.back());
        network.idle_.pop_back();
        return;
    }
    network.idle_.reserve(++network.workspaces_);  // so that the destructor cannot fail
    space_ = std::make_unique<Workspace>();
    space_->values.resize(network.program_->values().size());
    space_->masks.resize(network.program_->input_count());
    space_->destinations.resize(network.output_parts_.size());
    space_->layers.resize(layers_.size());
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
            place_result(index);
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

// A dense layer writes whole vectors, and so never straight to an output. A GRU's steps go nowhere unless needed.
void Network::Call::place_result(size_t index) {
    const Layer& layer = layers_[index];
    const Stage& stage = network_.stages_[index];
    const size_t steps = space_->values[layer.sources[0]].steps, lanes = network_.instruction_set_.lanes;
    const size_t stride = divide_up(layer.units, lanes) * lanes;
    View& result = space_->values[layer.result] = {nullptr, steps, layer.units, steps * stride, stride};
    if (stage.destination && layer.kind != Layer::kDense) {
        result = space_->destinations[*stage.destination];
    } else if (stage.is_read || layer.kind != Layer::kGru) {
        result.data = space_->layers[index].result.reserve(batch_ * steps * stride);
    }
}

// Whole layers on each thread seldom meet, where the slices of one layer meet after every product. But slices divide R
// among their cores' caches, which matters more for a large one.
void Network::Call::run_layers(const Run& run, size_t threads) {
    constexpr size_t kCacheOfACore = 1 << 20, kSlowToSlice = 1 << 18;    // bytes of R
    constexpr size_t kWorthAPipeline = 800'000, kFewestToPipeline = 12;  // cost and steps

    const size_t steps = space_->values[layers_[run.layers.begin].result].steps;
    const size_t cost = batch_ * steps * run.cost;
    if (run.kind == Run::kTwins && threads_for(cost, threads) > 1 &&
        network_.most_recurrent_bytes(run) <= threads / 2 * kCacheOfACore) {
        return in_parallel(2, [&](size_t twin) { run_layer(run.layers.begin + twin, {0, steps}, threads / 2); });
    }
    if (run.kind == Run::kPipeline && threads > 1 && batch_ == 1 && cost >= kWorthAPipeline &&
        steps >= kFewestToPipeline && network_.most_recurrent_bytes(run) <= kSlowToSlice) {
        return run_pipeline(run, steps);
    }
    for (size_t index = run.layers.begin; index < run.layers.end; ++index) {
        run_layer(index, {0, steps}, threads);
    }
}

void Network::Call::run_pipeline(const Run& run, size_t steps) {
    constexpr size_t kMostAhead = 256;  // steps; it bounds the memory for projections

    const auto* divided = run.projects_ahead ? &std::get<Recurrence>(network_.stages_[run.second].weights) : nullptr;
    const size_t width = divided ? divided->projection_size() : 0, room = std::min(steps, kMostAhead);
    const View ahead{divided ? space_->ahead.result.reserve(room * width) : nullptr, room, width, 0, width};
    for (size_t first = 0; first < steps; first += room) {
        const auto projections = [=](Range own) { return steps_of(ahead, {own.begin - first, own.end - first}); };
        const auto lead = [&](Range own) {
            for (size_t index = run.layers.begin; index < run.second; ++index) {
                run_layer(index, own, 1);
            }
            if (divided) {
                divided->project(sources_of(run.second, own, space_->ahead.sources), projections(own));
            }
        };
        const auto follow = [&](Range own) {
            for (size_t index = run.second; index < run.layers.end; ++index) {
                run_layer(index, own, 1, index == run.second ? projections(own) : View{});
            }
        };
        Pipeline pipeline(lead, follow, {first, std::min(first + room, steps)}, lag_for(steps));
        in_parallel(2, [&](size_t) { pipeline.join(); });
    }
}

Sources Network::Call::sources_of(size_t index, Range steps, std::vector<View>& views) const {
    views.clear();
    for (const ValueId source : layers_[index].sources) {
        views.push_back(steps_of(space_->values[source], steps));
    }
    return {views.data(), views.size()};
}

void Network::Call::run_layer(size_t index, Range steps, size_t threads, const View& projections) {
    const Layer& layer = layers_[index];
    auto& values = space_->values;
    auto& own = space_->layers[index];
    const Sources x = sources_of(index, steps, own.sources);
    const View y = steps_of(values[layer.result], steps);
    const uint8_t* mask = layer.mask && space_->masks[*layer.mask] ? space_->masks[*layer.mask] + steps.begin : nullptr;

    const auto& weights = network_.stages_[index].weights;
    if (const auto* recurrence = std::get_if<Recurrence>(&weights)) {
        const View start = steps.begin > 0 ? own.state : layer.start ? values[*layer.start] : View{};
        const View score = layer.score ? steps_of(values[*layer.score], steps) : View{};
        own.state = recurrence->run({batch_, y.steps, x, mask, score, y, projections}, start, threads, own.scratch);
        if (steps.end == values[layer.result].steps) {  // no sooner: another thread reads its neighbours
            values[layer.result + 1] = own.state;
        }
    } else if (const auto* matrix = std::get_if<PackedMatrix>(&weights)) {
        const Dense dense{x, matrix->columns(), layer.activation, y};
        const size_t positions = batch_ * y.steps;
        const size_t tasks = std::min(threads_for(positions * cost_of(layer), threads), positions);
        in_parallel(tasks,
                    [&](size_t task) { network_.instruction_set_.run_dense(dense, share(positions, task, tasks)); });
    } else {
        copy(x.views[0], y, batch_, mask);
    }
}

}  // namespace ov_gru::kernel
