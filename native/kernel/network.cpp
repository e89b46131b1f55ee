#include "kernel/network.hpp"

#include <algorithm>

#include "kernel/threads.hpp"

namespace ov_gru::kernel {
namespace {

template <typename Values>
bool holds(const Values& values, ValueId value) {
    return std::find(values.begin(), values.end(), value) != values.end();
}

bool reads(const Layer& layer, ValueId value) {
    return holds(layer.sources, value) || layer.start == value || layer.score == value;
}

// Of one size, and independent.
bool are_twins(const Layer& first, const Layer& second) {
    return first.kind == Layer::kGru && second.kind == Layer::kGru && first.units == second.units &&
           first.width == second.width && !reads(second, first.result) && !reads(second, first.result + 1);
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
    : program_(std::move(program)), instruction_set_(choose_instruction_set()) {
    for (const auto& parts : program_->outputs()) {
        output_parts_.insert(output_parts_.end(), parts.begin(), parts.end());
    }
    const auto& layers = program_->layers();
    stages_.reserve(layers.size());
    for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
        Stage& stage = stages_.emplace_back();
        if (layer->kind == Layer::kGru) {
            const size_t width = layer->is_projected ? 0 : layer->width;
            stage.weights.emplace<Recurrence>(instruction_set_, layer->variant, layer->units, width, weights);
        } else if (layer->kind == Layer::kDense) {
            const auto bias = [&](size_t, size_t unit) { return weights.biases[unit]; };
            const auto column = [](size_t, size_t block) { return block; };
            const Matrix matrix{1, layer->units, layer->width, weights.input, bias, column};
            stage.weights.emplace<PackedMatrix>(matrix, instruction_set_.lanes);
        }
        const auto counts = weight_counts(*layer);
        weights = {weights.input + counts.input, weights.recurrent + counts.recurrent, weights.biases + counts.biases};

        stage.is_read = std::any_of(layer + 1, layers.end(), [&](auto& later) { return reads(later, layer->result); });
        const auto part = std::find(output_parts_.begin(), output_parts_.end(), layer->result);
        if (part != output_parts_.end()) {
            stage.destination = part - output_parts_.begin();
        }
        stage.is_twin_of_next = layer + 1 != layers.end() && are_twins(layer[0], layer[1]);
    }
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
    for (size_t index = 0; index < layers_.size(); ++index) {
        if (runs_beside_next(index, threads)) {
            in_parallel(2, [&](size_t twin) { run_gru(index + twin, threads / 2); });
            ++index;
        } else if (layers_[index].kind == Layer::kGru) {
            run_gru(index, threads);
        } else if (layers_[index].kind == Layer::kDense) {
            run_dense(index, threads);
        } else {
            run_blank(index);
        }
    }
    for (size_t part = 0; part < network_.output_parts_.size(); ++part) {
        const View &value = space_->values[network_.output_parts_[part]], &destination = space_->destinations[part];
        if (value.data != destination.data) {
            copy(value, destination, batch_);
        }
    }
}

Sources Network::Call::sources_of(size_t index) {
    auto& views = space_->layers[index].sources;
    views.clear();
    for (const ValueId source : layers_[index].sources) {
        views.push_back(space_->values[source]);
    }
    return {views.data(), views.size()};
}

size_t Network::Call::steps_of(size_t index) const {
    return space_->values[layers_[index].sources[0]].steps;
}

// Twins never wait for each other, as the slices of one layer must. But slices divide R among their cores' caches.
bool Network::Call::runs_beside_next(size_t index, size_t threads) const {
    constexpr size_t kCacheOfACore = 1 << 20;
    const Stage& stage = network_.stages_[index];
    if (!stage.is_twin_of_next || threads < 2 || steps_of(index) != steps_of(index + 1)) {
        return false;
    }
    const auto& recurrence = std::get<Recurrence>(stage.weights);
    return threads_for(2 * batch_ * steps_of(index) * recurrence.work_of_a_step(), threads) > 1 &&
           recurrence.recurrent_bytes() <= threads / 2 * kCacheOfACore;
}

View Network::Call::fresh_result(size_t index, size_t stride) {
    const size_t steps = steps_of(index);
    const auto& destination = network_.stages_[index].destination;
    if (destination && layers_[index].kind != Layer::kDense) {  // which writes whole vectors
        return space_->destinations[*destination];
    }
    float* data = space_->layers[index].result.reserve(batch_ * steps * stride);
    return {data, steps, layers_[index].units, steps * stride, stride};
}

void Network::Call::run_gru(size_t index, size_t threads) {
    const Layer& layer = layers_[index];
    const Stage& stage = network_.stages_[index];
    auto& values = space_->values;
    const auto optional = [&](const std::optional<ValueId>& value) { return value ? values[*value] : View{}; };
    values[layer.result] = stage.is_read || stage.destination ? fresh_result(index, layer.units) : View{};
    const Sequence sequence{batch_,
                            steps_of(index),
                            sources_of(index),
                            layer.mask ? space_->masks[*layer.mask] : nullptr,
                            optional(layer.score),
                            values[layer.result]};
    values[layer.result + 1] = std::get<Recurrence>(stage.weights)
                                   .run(sequence, optional(layer.start), threads, space_->layers[index].scratch);
}

void Network::Call::run_dense(size_t index, size_t threads) {
    const Layer& layer = layers_[index];
    const InstructionSet& instruction_set = network_.instruction_set_;
    const size_t stride = divide_up(layer.units, instruction_set.lanes) * instruction_set.lanes;
    const Dense dense{sources_of(index), std::get<PackedMatrix>(network_.stages_[index].weights).columns(),
                      layer.activation, space_->values[layer.result] = fresh_result(index, stride)};
    if (const size_t positions = batch_ * dense.y.steps; positions > 0) {
        const size_t tasks = std::min(threads_for(positions * stride * layer.width, threads), positions);
        in_parallel(tasks, [&](size_t task) { instruction_set.run_dense(dense, share(positions, task, tasks)); });
    }
}

void Network::Call::run_blank(size_t index) {
    const Layer& layer = layers_[index];
    const View& result = space_->values[layer.result] = fresh_result(index, layer.units);
    copy(space_->values[layer.sources[0]], result, batch_, space_->masks[*layer.mask]);
}

}  // namespace ov_gru::kernel
