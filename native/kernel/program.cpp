#include "kernel/program.hpp"

#include <algorithm>

#include "kernel/statement.hpp"

namespace ov_gru::kernel {

size_t checked_width(size_t width) {
    require(width > 0 && width <= 1 << 24, "a width from 1 to 16777216");
    return width;
}

Program::Program(const ProgramText& text) {
    for (const auto& word : split(text.inputs, ' ')) {
        add_input(word);
    }
    pool_ends_ = pool_sizes_;
    for (const auto& statement : split(text.layers, ';')) {
        lines_.push_back(Statement(*this, statement).read());
    }
    for (const auto& word : split(text.outputs, ' ')) {
        outputs_.push_back(joined(word));
    }
    require(!lines_.empty() && !outputs_.empty(), "at least one layer and one output");
}

size_t Program::width_of(const std::vector<ValueId>& parts) const {
    size_t width = 0;
    for (const ValueId part : parts) {
        width += values_[part].width;
    }
    return width;
}

void Program::add_input(const std::string& word) {
    if (word == "weights") {
        require(values_.empty(), "the weights before the other inputs");
        return pool_sizes_.push_back(0);
    }
    const auto [name, width] = cut(word, ':');
    const auto kind = meaning_of<Value::Kind>(
        "input", name, {{"steps", Value::kSteps}, {"rows", Value::kRows}, {"mask", Value::kMask}});
    add_value("x" + std::to_string(input_count_), {kind, word == "mask" ? 1 : number_of(name, width), input_count_});
    ++input_count_;
}

ValueId Program::add_value(const std::string& name, Value value) {
    checked_width(value.width);
    values_.push_back(value);
    return names_[name] = values_.size() - 1;
}

ValueId Program::named(const std::string& name) const {
    const auto found = names_.find(name);
    if (found == names_.end()) {
        refuse_unknown("value", name);
    }
    return found->second;
}

std::vector<ValueId> Program::joined(const std::string& word) {
    std::vector<ValueId> parts;
    for (const auto& name : split(word, '+')) {
        parts.push_back(named(name));
        const Value::Kind kind = values_[parts.back()].kind;
        require(kind == values_[parts[0]].kind && kind != Value::kMask, "values that are all steps or all rows");
        if (kind == Value::kSteps) {
            synchronise(parts.back(), parts[0]);
        }
    }
    require(!parts.empty(), "at least one value");
    checked_width(width_of(parts));
    return parts;
}

void Program::synchronise(ValueId one, ValueId other) {
    const ValueId a = values_[one].clock, b = values_[other].clock;
    for (size_t value = 0; a != b && value < values_.size(); ++value) {
        ValueId& clock = values_[value].clock;
        clock = clock == std::max(a, b) ? std::min(a, b) : clock;
    }
}

}  // namespace ov_gru::kernel
