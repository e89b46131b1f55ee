// What one node computes: layers over inputs, apart from their weights and from any call.

#pragma once

#include <optional>
#include <vector>

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

using ValueId = size_t;  // a place in Program::values()

struct Value {
    enum Kind { kSteps, kRows, kMask };  // [N, T, width], [N, width], boolean [N, T]

    Kind kind;
    size_t width;
    ValueId clock;  // the first input that must have as many steps
};

struct Layer {
    enum Kind { kGru, kDense, kBlank };  // a blank layer gives its source, with zeros at masked steps

    Kind kind;
    std::vector<ValueId> sources;
    size_t units = 0;
    Variant variant{};          // of a GRU
    bool is_projected = false;  // a GRU's source is x·Wᵀ already
    Activation activation{};    // of a dense layer
    std::optional<ValueId> start{}, mask{}, score{};
    std::optional<size_t> batch{}, steps{}, most_steps{};  // the only sizes at which it is the model's

    // Program fills these in.
    size_t width = 0;
    ValueId result = 0;  // a GRU's final state is the value after it
};

// The numbers of elements.
struct WeightCounts {
    size_t input = 0, recurrent = 0, biases = 0;
    size_t scales = 0;  // if the weights are integers: one for each row and each column of W and of R
};

WeightCounts weight_counts(const Layer& layer);

bool reads(const Layer& layer, ValueId value);

// Inputs come first. Each method throws if what it is given does not fit.
class Program {
public:
    ValueId add_input(Value::Kind kind, size_t width);
    ValueId add_layer(Layer layer);
    void add_output(std::vector<ValueId> parts);

    size_t input_count() const { return input_count_; }
    const std::vector<Value>& values() const { return values_; }
    const std::vector<Layer>& layers() const { return layers_; }
    const std::vector<std::vector<ValueId>>& outputs() const { return outputs_; }  // each has values side by side
    const WeightCounts& weights() const { return weights_; }
    size_t width_of(const std::vector<ValueId>& parts) const;

private:
    Value join(const std::vector<ValueId>& parts);
    void synchronise(ValueId one, ValueId other);

    size_t input_count_ = 0;
    std::vector<Value> values_;
    std::vector<Layer> layers_;
    std::vector<std::vector<ValueId>> outputs_;
    WeightCounts weights_;
};

}  // namespace ov_gru::kernel
