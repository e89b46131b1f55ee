#include "kernel/statement.hpp"

#include <algorithm>
#include <locale>

namespace ov_gru::kernel {

Statement::Statement(Program& program, const std::string& text) : program_(program) {
    const auto words = split(text, ' ');
    kind_ = words.at(0);
    for (auto word = words.begin() + 1; word != words.end(); ++word) {
        require(left_.insert(cut(*word, '=')).second, "each setting once, got '" + *word + "' again");
    }
    line_.operands = line_.sources = program.joined(take("from"));
    line_.results.begin = program.values_.size();
}

Line Statement::read() && {
    line_.layer = read_layer(*this);
    line_.results.end = program_.values_.size();
    const auto limit = [&](const std::string& key) {
        return has(key) ? std::optional(number_of(key, take(key))) : std::nullopt;
    };
    line_.batch = limit("batch"), line_.steps = limit("steps"), line_.most_steps = limit("most_steps");
    if (!left_.empty()) {
        refuse_unknown("setting", left_.begin()->first);
    }
    return std::move(line_);
}

std::string Statement::take(const std::string& key) {
    auto entry = left_.extract(key);
    require(bool(entry), "the setting '" + key + "' of " + kind_);
    return entry.mapped();
}

bool Statement::says(const std::string& key, const std::string& word) {
    return has(key) && left_[key] == word && left_.erase(key);
}

size_t Statement::units() {
    return checked_width(number_of("units", take("units")));
}

float Statement::real(const std::string& key, float otherwise) {
    if (!has(key)) {
        return otherwise;
    }
    std::istringstream text(take(key));
    text.imbue(std::locale::classic());
    float number = 0;
    require(text >> number && text.eof(), "a number for " + key + ", got '" + text.str() + "'");
    return number;
}

Activation Statement::activation(const std::string& key) {
    return choice<Activation>(key, {{"sigmoid", Activation::kSigmoid},
                                    {"tanh", Activation::kTanh},
                                    {"relu", Activation::kRelu},
                                    {"hard_sigmoid", Activation::kHardSigmoid},
                                    {"linear", Activation::kLinear},
                                    {"softsign", Activation::kSoftsign},
                                    {"elu", Activation::kElu},
                                    {"selu", Activation::kSelu}});
}

std::optional<ValueId> Statement::operand(const std::string& key, Value::Kind kind, size_t width,
                                          const std::string& noun) {
    if (!has(key)) {
        return std::nullopt;
    }
    const ValueId id = program_.named(take(key));
    const Value& value = program_.values_[id];
    require(id < line_.results.begin && value.kind == kind && value.width == width, "'" + key + "' to be " + noun);
    if (kind != Value::kRows) {
        require(first_source().kind == Value::kSteps, "'" + key + "' only over steps");
        program_.synchronise(id, line_.sources[0]);
    }
    return line_.operands.emplace_back(id);
}

std::optional<ValueId> Statement::rows(const std::string& key, size_t width) {
    return operand(key, Value::kRows, width, "rows of width " + std::to_string(width));
}

std::optional<ValueId> Statement::like_sources(const std::string& key, size_t width) {
    return operand(key, first_source().kind, width, "like the sources, of width " + std::to_string(width));
}

std::optional<ValueId> Statement::mask(const std::string& key) {
    return operand(key, Value::kMask, 1, "a mask");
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
    if (has(key + ".format")) {
        matrix.format = choice<Format>(key + ".format", {{"bf16", Format::kBf16}, {"int8", Format::kInt8}});
    }
    if (matrix.format == Format::kInt8) {
        matrix.scales = tensor(key + ".scales", gates * units + depth);
    }
    return matrix;
}

ValueId Statement::gives(const std::string& prefix, size_t width, bool is_padded) {
    const Value result{first_source().kind, width, first_source().clock, is_padded};
    return program_.add_value(prefix + std::to_string(program_.lines_.size()), result);
}

ValueId Statement::gives_rows(const std::string& prefix, size_t width) {
    return program_.add_value(prefix + std::to_string(program_.lines_.size()), {Value::kRows, width, 0});
}

}  // namespace ov_gru::kernel
