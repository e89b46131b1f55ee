#include "ops/program_text.hpp"

#include <charconv>
#include <map>
#include <sstream>

#include "ops/words.hpp"

namespace ov_gru {
namespace {

using kernel::Layer;
using kernel::Value;
using kernel::ValueId;

std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> pieces;
    std::istringstream stream(text);
    for (std::string piece; std::getline(stream, piece, separator);) {
        if (!piece.empty()) {
            pieces.push_back(piece);
        }
    }
    return pieces;
}

std::pair<std::string, std::string> cut(const std::string& word, char separator) {
    const size_t place = word.find(separator);
    return {word.substr(0, place), place == std::string::npos ? "" : word.substr(place + 1)};
}

size_t parse_number(const std::string& key, const std::string& word) {
    size_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || end != word.data() + word.size()) {
        throw std::invalid_argument("expected a number for " + key + ", got '" + word + "'");
    }
    return number;
}

// A layer's key=value pairs. Each is taken once, and one that is left over is an error.
class Settings {
public:
    explicit Settings(const std::vector<std::string>& words) {
        for (auto word = words.begin() + 1; word != words.end(); ++word) {
            if (!left_.insert(cut(*word, '=')).second) {
                throw std::invalid_argument("repeated setting '" + *word + "'");
            }
        }
    }

    bool has(const std::string& key) const { return left_.count(key); }

    std::string take(const std::string& key) {
        auto entry = left_.extract(key);
        return entry ? entry.mapped() : "";
    }

    void finish() const {
        if (!left_.empty()) {
            throw std::invalid_argument("unknown setting '" + left_.begin()->first + "'");
        }
    }

private:
    std::map<std::string, std::string> left_;
};

class Parser {
public:
    kernel::Program parse(const ProgramText& text) {
        for (const auto& word : split(text.inputs, ' ')) {
            add_input(word);
        }
        for (const auto& statement : split(text.layers, ';')) {
            if (const auto words = split(statement, ' '); !words.empty()) {
                add_layer(words);
            }
        }
        for (const auto& word : split(text.outputs, ' ')) {
            program_.add_output(values(word));
        }
        if (program_.layers().empty() || program_.outputs().empty()) {
            throw std::invalid_argument("expected at least one layer and one output");
        }
        return std::move(program_);
    }

private:
    void add_input(const std::string& word) {
        const auto [name, width] = cut(word, ':');
        const auto kind = parse_word<Value::Kind>(
            "input", name, {{"steps", Value::kSteps}, {"rows", Value::kRows}, {"mask", Value::kMask}});
        const ValueId input = program_.add_input(kind, word == "mask" ? 1 : parse_number(name, width));
        names_["x" + std::to_string(input)] = input;
    }

    void add_layer(const std::vector<std::string>& words) {
        Settings settings(words);
        Layer layer{parse_word<Layer::Kind>("layer", words[0],
                                            {{"gru", Layer::kGru}, {"dense", Layer::kDense}, {"blank", Layer::kBlank}}),
                    values(settings.take("from"))};
        if (layer.kind == Layer::kBlank) {
            layer.mask = value(settings.take("mask"));
        } else {
            layer.units = parse_number("units", settings.take("units"));
            layer.kind == Layer::kGru ? read_gru(settings, layer) : read_dense(settings, layer);
        }
        const auto limit = [&](const std::string& key) {
            return settings.has(key) ? std::optional(parse_number(key, settings.take(key))) : std::nullopt;
        };
        layer.batch = limit("batch"), layer.steps = limit("steps"), layer.most_steps = limit("most_steps");
        settings.finish();

        const auto number = std::to_string(program_.layers().size());
        const ValueId result = names_["y" + number] = program_.add_layer(layer);
        if (layer.kind == Layer::kGru) {
            names_["h" + number] = result + 1;
        }
    }

    void read_gru(Settings& settings, Layer& layer) const {
        const auto optional = [&](const std::string& key) {
            return settings.has(key) ? std::optional(value(settings.take(key))) : std::nullopt;
        };
        layer.start = optional("start"), layer.mask = optional("mask"), layer.score = optional("score");
        layer.variant = {parse_activation("f", settings.take("f")), parse_activation("g", settings.take("g")),
                         parse_reset_after(settings.take("reset")), parse_reverse(settings.take("direction")),
                         layer.score && parse_word<bool>("scores", settings.take("scores"),
                                                         {{"state", false}, {"candidate", true}})};
    }

    static void read_dense(Settings& settings, Layer& layer) {
        const auto name = settings.take("f");
        layer.activation = name == "softmax" ? kernel::Activation::kSoftmax : parse_activation("f", name);
    }

    ValueId value(const std::string& name) const {
        if (!names_.count(name)) {
            throw std::invalid_argument("unknown value '" + name + "'");
        }
        return names_.at(name);
    }

    std::vector<ValueId> values(const std::string& word) const {
        std::vector<ValueId> parts;
        for (const auto& name : split(word, '+')) {
            parts.push_back(value(name));
        }
        return parts;
    }

    kernel::Program program_;
    std::map<std::string, ValueId> names_;
};

}  // namespace

kernel::Program parse_program(const ProgramText& text) {
    return Parser().parse(text);
}

}  // namespace ov_gru
