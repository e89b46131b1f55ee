#include "kernel/program.hpp"

#include <algorithm>
#include <stdexcept>

namespace ov_gru::kernel {
namespace {

constexpr size_t kWidest = 1 << 24;  // so that no count of weights overflows

void require(bool holds, const char* expectation) {
    if (!holds) {
        throw std::invalid_argument(std::string("expected ") + expectation);
    }
}

void require_width(size_t width) {
    require(width > 0 && width <= kWidest, "a width from 1 to 16777216");
}

}  // namespace

WeightCounts weight_counts(const Layer& layer) {
    const size_t units = layer.units;
    switch (layer.kind) {
        case Layer::kGru:
            return {layer.is_projected ? 0 : 3 * units * layer.width, 3 * units * units,
                    (3 + layer.variant.reset_after) * units,
                    (layer.is_projected ? 0 : 3 * units + layer.width) + 3 * units + units};
        case Layer::kDense:
            return {units * layer.width, 0, units, units + layer.width};
        default:
            return {};
    }
}

bool reads(const Layer& layer, ValueId value) {
    return std::count(layer.sources.begin(), layer.sources.end(), value) || layer.start == value ||
           layer.score == value;
}

ValueId Program::add_input(Value::Kind kind, size_t width) {
    require_width(width);
    values_.push_back({kind, width, input_count_});
    return input_count_++;
}

ValueId Program::add_layer(Layer layer) {
    const Value x = join(layer.sources);
    layer.width = x.width;
    layer.units = layer.kind == Layer::kBlank ? x.width : layer.units;
    require_width(layer.units);
    require(layer.kind != Layer::kBlank || (layer.mask && layer.sources.size() == 1), "one source and a mask");
    if (layer.start) {
        const Value& start = values_[*layer.start];
        require(start.kind == Value::kRows && start.width == layer.units, "a start of rows as wide as the layer");
    }
    if (layer.mask) {
        require(values_[*layer.mask].kind == Value::kMask && x.kind == Value::kSteps, "a mask, over steps");
        synchronise(*layer.mask, layer.sources[0]);
    }
    if (layer.score) {
        require(values_[*layer.score].width == 1, "a score of width 1");
        join({*layer.score, layer.sources[0]});
    }
    layer.result = values_.size();
    values_.push_back({x.kind, layer.units, values_[layer.sources[0]].clock});
    if (layer.kind == Layer::kGru) {
        values_.push_back({Value::kRows, layer.units, 0});
    }
    const auto counts = weight_counts(layer);
    weights_ = {weights_.input + counts.input, weights_.recurrent + counts.recurrent, weights_.biases + counts.biases,
                weights_.scales + counts.scales};
    require(weights_.input + weights_.recurrent < kWidest * kWidest, "fewer weights");
    layers_.push_back(std::move(layer));
    return layers_.back().result;
}

void Program::add_output(std::vector<ValueId> parts) {
    join(parts);
    outputs_.push_back(std::move(parts));
}

size_t Program::width_of(const std::vector<ValueId>& parts) const {
    size_t width = 0;
    for (const ValueId part : parts) {
        width += values_[part].width;
    }
    return width;
}

Value Program::join(const std::vector<ValueId>& parts) {
    require(!parts.empty(), "at least one value");
    const Value::Kind kind = values_[parts[0]].kind;
    for (const ValueId part : parts) {
        require(values_[part].kind == kind && kind != Value::kMask, "values that are all steps or all rows");
        if (kind == Value::kSteps) {
            synchronise(part, parts[0]);
        }
    }
    require_width(width_of(parts));
    return {kind, width_of(parts), values_[parts[0]].clock};
}

void Program::synchronise(ValueId one, ValueId other) {
    const ValueId a = values_[one].clock, b = values_[other].clock;
    for (Value& value : values_) {
        value.clock = value.clock == std::max(a, b) ? std::min(a, b) : value.clock;
    }
}

}  // namespace ov_gru::kernel
