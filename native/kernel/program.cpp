#include "kernel/program.hpp"

#include "kernel/statement.hpp"

namespace ov_gru::kernel {

size_t checked_width(size_t width) {
    require(width > 0 && width <= kMostExact, "a width from 1 to 16777216");
    return width;
}

Program::Program(const ProgramText& text, const Program* outer) : is_body_(outer) {
    constexpr size_t kLongest = 1 << 22;

    require(text.inputs.size() + text.layers.size() + text.outputs.size() <= kLongest, "a program of at most 4 MiB");
    if (outer) {
        pool_sizes_ = outer->pool_sizes_, pool_ends_ = outer->pool_ends_;
    }
    for (const auto& word : split(text.inputs, ' ')) {
        add_input(word);
    }
    pool_ends_.resize(pool_sizes_.size());
    read_statements(split(text.layers, ';'));
    require((is_body_ || !lines_.empty()) && !split(text.outputs, ' ').empty(), "at least one layer and one output");
    for (const auto& word : split(text.outputs, ' ')) {
        const auto [parts, type] = cut(word, ':');
        Statement(*this, "join from=" + parts).read();
        outputs_.push_back({values_.size() - 1, meaning_of<bool>("type", type, {{"", false}, {"i32", true}})});
        value_names_.erase("y" + std::to_string(lines_.size() - 1));
    }
}

void Program::read_statements(const std::vector<std::string>& statements) {
    for (auto statement = statements.begin(); statement != statements.end(); ++statement) {
        const auto [kind, inputs] = cut(*statement, ' ');
        if (kind != "body") {
            Statement(*this, *statement).read();
            continue;
        }
        require(!is_body_ && !body_, "a scan for each body, and no body within another");
        std::string layers;
        while (++statement != statements.end() && cut(*statement, ' ').first != "end") {
            layers += *statement + ';';
        }
        require(statement != statements.end(), "an end for each body");
        body_.reset(new Program({inputs, layers, cut(*statement, ' ').second}, this));
        pool_sizes_ = body_->pool_sizes_, pool_ends_ = body_->pool_ends_;
    }
    require(!body_, "a scan for each body");
}

void Program::measure(const int64_t* axes, std::vector<int64_t>& sizes) const {
    sizes = sizes_.blank();
    for (const SizeId axis : axes_) {
        sizes[axis] = *axes++;
    }
    sizes_.complete(sizes);
    for (const Value& value : values_) {
        for (const SizeId size : value.shape) {
            require(sizes[size] >= 0 || sizes[size] == kUnknown, "inputs that are as long as the model's windows");
        }
    }
}

void Program::add_input(const std::string& word) {
    if (word == "weights") {
        require(values_.empty() && !is_body_, "the weights before the other inputs");
        require(pool_sizes_.size() < 16, "at most 16 ports of weights");
        return pool_sizes_.push_back(0);
    }
    if (word.front() != '[' || word.back() != ']') {
        refuse_unknown("input", word);
    }
    const auto name = "x" + std::to_string(input_count_++);
    Shape shape;
    for (const auto& size : split(word.substr(1, word.size() - 2), ',')) {
        axes_.push_back(sizes_.given("axis " + std::to_string(shape.size()) + " of " + name));
        shape.push_back(size == "?" ? axes_.back() : sizes_.number(number_of(name, size)));
        sizes_.require_equal(axes_.back(), shape.back());
    }
    add_value(name, {values_.size(), shape});
}

ValueId Program::add_value(const std::string& name, Value value) {
    require(value.shape.size() <= kMostAxes, "at most 8 axes");
    require(value_names_.emplace(name, values_.size()).second, "each name once, got '" + name + "' again");
    values_.push_back(std::move(value));
    return values_.size() - 1;
}

ValueId Program::value_named(const std::string& name) const {
    const auto found = value_names_.find(name);
    if (found == value_names_.end()) {
        refuse_unknown("value", name);
    }
    return found->second;
}

SizeId Program::size_named(const std::string& name) {
    if (const auto found = size_names_.find(name); found != size_names_.end()) {
        return found->second;
    }
    const auto [value, axis] = cut(name, '.');
    if (axis.empty()) {
        return sizes_.number(number_of<int64_t>("a size", name));
    }
    const Shape& shape = values_[value_named(value)].shape;
    require(number_of(name, axis) < shape.size(), "an axis that exists, got '" + name + "'");
    return shape[number_of(name, axis)];
}

}  // namespace ov_gru::kernel
