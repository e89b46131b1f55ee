// One statement of a program: a kind, and then key=value pairs. A layer's constructor reads its own.
//
// Each pair is taken once, and one that is left over is an error. Whatever does not fit throws std::invalid_argument.

#pragma once

#include "kernel/program.hpp"
#include "kernel/words.hpp"

namespace ov_gru::kernel {

// Null for any other word.
std::optional<Activation> activation_named(const std::string& word);

// That the last axis of a value may have.
enum class Stride { kOne, kOneOrZero, kAny };

class Statement {
public:
    Statement(Program& program, const std::string& text);
    // Adds it to the program.
    void read() &&;

    const std::string& kind() const { return kind_; }
    bool has(const std::string& key) const { return left_.count(key); }
    std::string take(const std::string& key);
    // Takes the pair only if it has this word.
    bool says(const std::string& key, const std::string& word);
    size_t units(const std::string& key = "units");
    float real(const std::string& key, float otherwise);
    SizeId size(const std::string& key) { return program_.size_named(take(key)); }
    Shape sizes(const std::string& key) { return sizes_in(take(key)); }
    SizeId product(const Shape& shape);
    SizeId number(size_t value) { return program_.sizes_.number(value); }
    Activation activation(const std::string& key);

    template <typename Meaning>
    Meaning choice(const std::string& key, Meanings<Meaning> meanings) {
        return meaning_of(key, take(key), meanings);
    }

    size_t source_count() const { return line_.source_count; }
    // That of the first source.
    Shape shape() const;
    // The same with another last size.
    Shape shape_with(size_t width);
    // That of all sources, joined along an axis that counts from the end, and from 1. They agree on all others.
    Shape joined_shape(size_t axis);
    // The fixed last size of all sources side by side.
    size_t width();
    void require_source(size_t source, const Shape& shape) { require_shape(line_.slots[source], shape); }
    // Lets the sources have any stride on their last axis.
    void allow_any_stride() { strides_.assign(source_count(), Stride::kAny); }

    // An operand besides the sources, if it is given.
    std::optional<Slot> operand(const std::string& key, const Shape& shape, Stride stride = Stride::kOne);
    // A result, which is named by the prefix and the layer's number.
    Slot gives(const std::string& prefix, const Shape& shape);
    // A slot without data, whose width is this size.
    Slot measures(SizeId size);

    // The one that stands before the statement.
    std::unique_ptr<Program> body();
    bool is_in_body() const { return program_.is_body_; }

    Tensor tensor(const std::string& key, size_t size);
    Matrix matrix(const std::string& key, size_t gates, size_t units, size_t depth);

private:
    void read_line();
    void read_size();
    void read_view();
    void read_constant();
    Shape sizes_in(const std::string& words);
    void require_shape(ValueId value, const Shape& shape, size_t but_axis = 0);

    Program& program_;
    std::string kind_, first_key_;
    std::map<std::string, std::string> left_;
    Line line_{};
    std::vector<Stride> strides_;  // by slot, or kOne
};

}  // namespace ov_gru::kernel
