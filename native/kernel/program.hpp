// What one node computes: layers over values. docs/operations.md gives the grammar of its text.

#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "kernel/layer.hpp"
#include "kernel/sizes.hpp"

namespace ov_gru::kernel {

using ValueId = size_t;  // a place in Program::values()

constexpr size_t kMostAxes = 8;
constexpr size_t kMostExact = 1 << 24;  // a float holds every integer up to this

struct ProgramText {
    std::string inputs, layers, outputs;

    bool operator==(const ProgramText& other) const {
        return std::tie(inputs, layers, outputs) == std::tie(other.inputs, other.layers, other.outputs);
    }
};

// A tensor of floats. One that is its own base has its elements in order, and a view has some of its base's.
struct Value {
    ValueId base;
    Shape shape;
    Shape strides{};  // of a view
    SizeId offset = 0;
};

struct Constant {
    ValueId value;
    size_t size;
    Tensor tensor;
};

// A layer in its place.
struct Line {
    std::unique_ptr<Layer> layer;
    std::vector<ValueId> slots;
    size_t source_count;
    ValueId first_result;  // its slots from this value on are its results
};

// The result of a copy of its own, which a plan drops where it can.
struct Output {
    ValueId value;
    bool is_whole;  // its port has integers
};

class Program {
public:
    // Throws std::invalid_argument.
    explicit Program(const ProgramText& text) : Program(text, nullptr) {}

    // The elements that the layers take of each pool.
    const std::vector<size_t>& pool_sizes() const { return pool_sizes_; }
    size_t weight_count() const { return weight_count_; }  // of its matrices
    size_t input_count() const { return input_count_; }    // they are the first values
    const std::vector<Value>& values() const { return values_; }
    const std::vector<Constant>& constants() const { return constants_; }
    const std::vector<Line>& lines() const { return lines_; }
    const std::vector<Output>& outputs() const { return outputs_; }

    // Every size, from the axes of all inputs, one after the other. Any may be unknown. Throws std::invalid_argument.
    void measure(const int64_t* axes, std::vector<int64_t>& sizes) const;

private:
    friend class Statement;

    // The body of a loop has the pools of the program around it.
    Program(const ProgramText& text, const Program* outer);

    void read_statements(const std::vector<std::string>& statements);
    void add_input(const std::string& word);
    ValueId add_value(const std::string& name, Value value);
    ValueId value_named(const std::string& name) const;
    SizeId size_named(const std::string& name);

    std::vector<size_t> pool_sizes_, pool_ends_;  // where the last tensor of each has ended
    size_t input_count_ = 0, weight_count_ = 0;
    const bool is_body_;
    std::unique_ptr<Program> body_;  // which the next layer is to take
    Sizes sizes_;
    std::vector<SizeId> axes_;  // as the inputs have them, whatever they are declared to be
    std::vector<Value> values_;
    std::map<std::string, ValueId> value_names_;
    std::map<std::string, SizeId> size_names_;
    std::vector<Constant> constants_;
    std::vector<Line> lines_;
    std::vector<Output> outputs_;
};

// So that no count of weights overflows, and a float holds every place.
size_t checked_width(size_t width);

}  // namespace ov_gru::kernel
