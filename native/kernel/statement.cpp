#include "kernel/statement.hpp"

#include <algorithm>

namespace ov_gru::kernel {

std::optional<Activation> activation_named(const std::string& word) {
    return find_meaning<Activation>(word, {{"sigmoid", Activation::kSigmoid},
                                           {"tanh", Activation::kTanh},
                                           {"relu", Activation::kRelu},
                                           {"hard_sigmoid", Activation::kHardSigmoid},
                                           {"linear", Activation::kLinear},
                                           {"softsign", Activation::kSoftsign},
                                           {"elu", Activation::kElu},
                                           {"selu", Activation::kSelu}});
}

Statement::Statement(Program& program, const std::string& text) : program_(program) {
    const auto words = split(text, ' ');
    kind_ = words.at(0), first_key_ = words.size() > 1 ? cut(words[1], '=').first : "";
    for (auto word = words.begin() + 1; word != words.end(); ++word) {
        require(left_.insert(cut(*word, '=')).second, "each setting once, got '" + *word + "' again");
    }
}

void Statement::read() && {
    if (kind_ == "size") {
        read_size();
    } else if (kind_ == "require") {
        const SizeId actual = program_.size_named(first_key_);
        program_.sizes_.require_equal(actual, size(first_key_));
    } else if (kind_ == "view") {
        read_view();
    } else if (kind_ == "constant") {
        read_constant();
    } else {
        read_line();
    }
    if (!left_.empty()) {
        refuse_unknown("setting", left_.begin()->first);
    }
}

void Statement::read_line() {
    for (const auto& name : split(has("from") ? take("from") : "", '+')) {
        line_.slots.push_back(program_.value_named(name));
    }
    line_.source_count = line_.slots.size(), line_.first_result = program_.values_.size();
    line_.layer = read_layer(*this);
    strides_.resize(line_.slots.size());
    for (size_t slot = 0; slot < line_.slots.size(); ++slot) {
        const Value& value = program_.values_[line_.slots[slot]];
        const SizeId stride =
            value.strides.empty() || value.shape.back() == number(1) ? number(1) : value.strides.back();
        require(stride == number(1) || strides_[slot] >= (stride == number(0) ? Stride::kOneOrZero : Stride::kAny),
                "a last stride of 1 in what " + kind_ + " reads");
    }
    program_.lines_.push_back(std::move(line_));
}

void Statement::read_size() {
    const auto [name, operands] = cut(take(first_key_), ':');
    const auto op = meaning_of<Sizes::Operator>("operator", name,
                                                {{"plus", Sizes::kPlus},
                                                 {"times", Sizes::kTimes},
                                                 {"over", Sizes::kOver},
                                                 {"min", Sizes::kMin},
                                                 {"max", Sizes::kMax},
                                                 {"common", Sizes::kCommon}});
    const Shape pair = sizes_in(operands);
    require(pair.size() == 2, "two sizes for " + name);
    require(program_.size_names_.emplace(first_key_, program_.sizes_.computed(op, pair[0], pair[1])).second,
            "each name once, got '" + first_key_ + "' again");
}

void Statement::read_view() {
    const Value view{program_.value_named(take(first_key_)), sizes("shape"), sizes("strides"),
                     has("offset") ? size("offset") : number(0)};
    require(program_.values_[view.base].base == view.base, "a view of a value that is no view");
    require(view.shape.size() == view.strides.size(), "a stride for each axis");
    program_.add_value(first_key_, view);
}

void Statement::read_constant() {
    const size_t count = units("size");
    program_.constants_.push_back({program_.values_.size(), count, tensor(first_key_, count)});
    program_.add_value(first_key_, {program_.values_.size(), {number(count)}});
}

std::string Statement::take(const std::string& key) {
    auto entry = left_.extract(key);
    require(bool(entry), "the setting '" + key + "' of " + kind_);
    return entry.mapped();
}

bool Statement::says(const std::string& key, const std::string& word) {
    return has(key) && left_[key] == word && left_.erase(key);
}

size_t Statement::units(const std::string& key) {
    return checked_width(number_of(key, take(key)));
}

float Statement::real(const std::string& key, float otherwise) {
    return has(key) ? number_of<float>(key, take(key)) : otherwise;
}

Shape Statement::sizes_in(const std::string& words) {
    Shape shape;
    for (const auto& word : split(words, ',')) {
        shape.push_back(program_.size_named(word));
    }
    return shape;
}

SizeId Statement::product(const Shape& shape) {
    SizeId total = number(1);
    for (const SizeId size : shape) {
        total = program_.sizes_.computed(Sizes::kTimes, total, size);
    }
    return total;
}

Activation Statement::activation(const std::string& key) {
    const auto word = take(key);
    const auto found = activation_named(word);
    if (!found) {
        refuse_unknown(key, word);
    }
    return *found;
}

Shape Statement::shape() const {
    require(source_count() > 0, "at least one value for " + kind_);
    return program_.values_[line_.slots[0]].shape;
}

Shape Statement::shape_with(size_t width) {
    Shape own = shape();
    require(!own.empty(), "values with an axis for " + kind_);
    own.back() = number(width);
    return own;
}

Shape Statement::joined_shape(size_t axis) {
    Shape joined = shape();
    for (size_t source = 1; source < source_count(); ++source) {
        require(axis <= joined.size(), "values with more axes for " + kind_);
        require_shape(line_.slots[source], joined, axis);
        if (axis > 0) {
            SizeId& total = joined.end()[-axis];
            total =
                program_.sizes_.computed(Sizes::kPlus, total, program_.values_[line_.slots[source]].shape.end()[-axis]);
        }
    }
    return joined;
}

size_t Statement::width() {
    const Shape joined = joined_shape(1);
    const auto total = joined.empty() ? std::nullopt : program_.sizes_.fixed(joined.back());
    require(bool(total), "sources of a fixed width for " + kind_);
    return checked_width(*total);
}

void Statement::require_shape(ValueId value, const Shape& shape, size_t but_axis) {
    const Shape& own = program_.values_[value].shape;
    require(own.size() == shape.size(), "values of " + std::to_string(shape.size()) + " axes for " + kind_);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (axis + but_axis != shape.size()) {
            program_.sizes_.require_equal(own[axis], shape[axis]);
        }
    }
}

std::optional<Slot> Statement::operand(const std::string& key, const Shape& shape, Stride stride) {
    if (!has(key)) {
        return std::nullopt;
    }
    const ValueId value = program_.value_named(take(key));
    require(value < line_.first_result, "'" + key + "' from before its layer");
    require_shape(value, shape);
    strides_.resize(line_.slots.size());
    line_.slots.push_back(value), strides_.push_back(stride);
    return line_.slots.size() - 1;
}

Slot Statement::gives(const std::string& prefix, const Shape& shape) {
    const auto name = prefix + std::to_string(program_.lines_.size());
    line_.slots.push_back(program_.add_value(name, {program_.values_.size(), shape}));
    return line_.slots.size() - 1;
}

Slot Statement::measures(SizeId size) {
    return gives(";" + std::to_string(line_.slots.size()) + ";", {size});  // no statement can spell that name
}

std::unique_ptr<Program> Statement::body() {
    require(bool(program_.body_), "a body before " + kind_);
    return std::move(program_.body_);
}

Tensor Statement::tensor(const std::string& key, size_t size) {
    const auto place = take(key);
    const auto [name, start] = cut(place, '@');
    const size_t pool = name[0] == 'w' ? number_of(key, name.substr(1)) : SIZE_MAX;
    require(pool < program_.pool_sizes_.size(), "weights for " + key + ", got '" + place + "'");
    const size_t offset = name == place ? program_.pool_ends_[pool] : number_of(key, start);
    require(offset < size_t{1} << 48, "fewer weights");
    program_.pool_ends_[pool] = offset + size;
    program_.pool_sizes_[pool] = std::max(program_.pool_sizes_[pool], offset + size);
    return {pool, offset};
}

Matrix Statement::matrix(const std::string& key, size_t gates, size_t units, size_t depth) {
    Matrix matrix{gates, units, depth};
    matrix.weights = tensor(key, matrix.size());
    program_.weight_count_ += matrix.size();
    if (has(key + ".format")) {
        matrix.format = choice<Format>(key + ".format", {{"bf16", Format::kBf16}, {"int8", Format::kInt8}});
    }
    if (matrix.format == Format::kInt8) {
        matrix.scales = tensor(key + ".scales", gates * units + depth);
    }
    return matrix;
}

}  // namespace ov_gru::kernel
