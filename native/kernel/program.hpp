// What one node computes: layers over values. docs/operations.md gives the grammar of its text.

#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "kernel/layer.hpp"

namespace ov_gru::kernel {

struct ProgramText {
    std::string inputs, layers, outputs;

    bool operator==(const ProgramText& other) const {
        return std::tie(inputs, layers, outputs) == std::tie(other.inputs, other.layers, other.outputs);
    }
};

struct Value {
    enum Kind { kSteps, kRows, kMask };  // [N, T, width], [N, width], boolean [N, T]

    Kind kind;
    size_t width;
    ValueId clock;           // the first input that must have as many steps
    bool is_padded = false;  // its layer writes whole vectors, in rows that follow each other
};

// A layer in its place.
struct Line {
    std::unique_ptr<Layer> layer;
    std::vector<ValueId> sources;   // side by side
    std::vector<ValueId> operands;  // all that it reads
    Range results;
    std::optional<size_t> batch, steps, most_steps;  // the only sizes at which it is the model's
};

class Program {
public:
    // Throws std::invalid_argument.
    explicit Program(const ProgramText& text);

    // The elements that the layers take of each pool.
    const std::vector<size_t>& pool_sizes() const { return pool_sizes_; }
    size_t input_count() const { return input_count_; }  // they are the first values
    const std::vector<Value>& values() const { return values_; }
    const std::vector<Line>& lines() const { return lines_; }
    const std::vector<std::vector<ValueId>>& outputs() const { return outputs_; }  // each has values side by side
    size_t width_of(const std::vector<ValueId>& parts) const;

private:
    friend class Statement;

    void add_input(const std::string& word);
    ValueId add_value(const std::string& name, Value value);
    ValueId named(const std::string& name) const;
    std::vector<ValueId> joined(const std::string& word);
    void synchronise(ValueId one, ValueId other);

    std::vector<size_t> pool_sizes_, pool_ends_;  // where the last tensor of each has ended
    size_t input_count_ = 0;
    std::vector<Value> values_;
    std::map<std::string, ValueId> names_;
    std::vector<Line> lines_;
    std::vector<std::vector<ValueId>> outputs_;
};

// So that no count of weights overflows.
size_t checked_width(size_t width);

}  // namespace ov_gru::kernel
