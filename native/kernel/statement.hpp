// One layer's text, as its constructor reads it: a kind, and then key=value pairs.
//
// Each pair is taken once, and one that is left over is an error. Whatever does not fit throws std::invalid_argument.

#pragma once

#include "kernel/program.hpp"
#include "kernel/words.hpp"

namespace ov_gru::kernel {

class Statement {
public:
    Statement(Program& program, const std::string& text);
    Line read() &&;

    const std::string& kind() const { return kind_; }
    size_t source_count() const { return line_.sources.size(); }
    size_t width() const { return program_.width_of(line_.sources); }  // of all sources

    bool has(const std::string& key) const { return left_.count(key); }
    // Takes the pair only if it has this word.
    bool says(const std::string& key, const std::string& word);
    size_t units();
    float real(const std::string& key, float otherwise);
    Activation activation(const std::string& key);

    template <typename Meaning>
    Meaning choice(const std::string& key, Meanings<Meaning> meanings) {
        return meaning_of(key, take(key), meanings);
    }

    // Operands besides the sources, if they are given.
    std::optional<ValueId> rows(const std::string& key, size_t width);
    std::optional<ValueId> like_sources(const std::string& key, size_t width);
    std::optional<ValueId> mask(const std::string& key);

    Tensor tensor(const std::string& key, size_t size);
    Matrix matrix(const std::string& key, size_t gates, size_t units, size_t depth);

    // Results, which are named by the prefix and the layer's number. The first has steps if the sources have.
    ValueId gives(const std::string& prefix, size_t width, bool is_padded = false);
    ValueId gives_rows(const std::string& prefix, size_t width);

private:
    const Value& first_source() const { return program_.values_[line_.sources[0]]; }
    std::string take(const std::string& key);
    std::optional<ValueId> operand(const std::string& key, Value::Kind kind, size_t width, const std::string& noun);

    Program& program_;
    std::string kind_;
    std::map<std::string, std::string> left_;
    Line line_{};
};

}  // namespace ov_gru::kernel
