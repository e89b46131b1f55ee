// The operations that earlier releases wrote, each read as a node of the current version. docs/operations.md has them.

#include <openvino/core/attribute_visitor.hpp>
#include <openvino/op/add.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/variadic_split.hpp>
#include <utility>

#include "kernel/words.hpp"
#include "ops/gru_kernel.hpp"
#include "ops/registration.hpp"
#include "ops/standard_ports.hpp"

namespace ov_gru {
namespace {

using namespace ov::op;
using NodePtr = std::shared_ptr<ov::Node>;
using Read = NodePtr(ov::OutputVector inputs, ov::AttributeVisitor& visitor);

template <typename Attribute = std::string>
Attribute attribute(ov::AttributeVisitor& visitor, const char* name) {
    Attribute value{};
    visitor.on_attribute(name, value);
    return value;
}

// Not i64: the CPU device leaves the types of an imported model as they are.
NodePtr integers(const ov::Shape& shape, const std::vector<int64_t>& values) {
    return v0::Constant::create(ov::element::i32, shape, values);
}

ov::OutputVector pieces(const ov::Output<ov::Node>& whole, int64_t axis, const std::vector<int64_t>& sizes) {
    return std::make_shared<v1::VariadicSplit>(whole, integers({}, {axis}), integers({sizes.size()}, sizes))->outputs();
}

// Of an operation that holds one GRU.
std::string form_of(ov::AttributeVisitor& visitor, const char* biases) {
    return gru_of(attribute(visitor, "reset"), biases) + " f=" + attribute(visitor, "gate_activation") +
           " g=" + attribute(visitor, "candidate_activation");
}

// Its weights are [3H, H + 2]: R, and then two columns of biases.
NodePtr read_version_1(ov::OutputVector inputs, ov::AttributeVisitor& visitor) {
    const auto& shape = inputs.at(1).get_shape();
    const int64_t hidden = shape.at(0) / 3;
    kernel::require(shape == ov::Shape{size_t(3 * hidden), size_t(hidden + 2)}, "weights of shape [3H,H+2]");
    const auto weights = pieces(inputs[1], 1, {hidden, 1, 1});
    NodePtr biases = std::make_shared<v1::Add>(weights[1], weights[2]);
    if (attribute(visitor, "reset") == "after") {  // r scales the candidate's second bias
        const auto apart = [=](const ov::Output<ov::Node>& column) { return pieces(column, 0, {2 * hidden, hidden}); };
        biases = std::make_shared<v0::Concat>(
            ov::OutputVector{apart(biases)[0], apart(weights[1])[1], apart(weights[2])[1]}, 0);
    }

    const auto units = std::to_string(hidden);
    ProgramText text{"weights weights [?,?," + std::to_string(3 * hidden) + "]", form_of(visitor, "w1"), "y0 h0"};
    text.layers += " from=x0 units=" + units + " W=none R=w0 B=w1 direction=" + attribute(visitor, "direction");
    const bool masked = attribute<bool>(visitor, "masked");
    if (masked) {
        text.inputs += " [?,?]", text.layers += " mask=x1";
    }
    if (inputs.size() > 2u + masked) {
        text.inputs += " [?," + units + "]", text.layers += masked ? " start=x2" : " start=x1";
    }
    inputs.erase(inputs.begin() + 1);
    inputs.insert(inputs.begin(), {weights[0], biases});
    return GRUKernel::make(inputs, text);
}

// The text of versions 2 and 3, in today's words. Its layers name no tensors: the ports W, R and B hold those of all,
// one after the other.
class EarlierProgram {
public:
    EarlierProgram(const ProgramText& earlier, std::string format) : format_(std::move(format)) {
        for (const auto& word : kernel::split(earlier.inputs, ' ')) {
            const auto [kind, width] = kernel::cut(word, ':');
            text.inputs += kernel::meaning_of<std::string>(
                "input", kind, {{"steps", " [?,?," + width + "]"}, {"rows", " [?," + width + "]"}, {"mask", " [?,?]"}});
        }
        for (const auto& statement : kernel::split(earlier.layers, ';')) {
            add_layer(kernel::split(statement, ' '));
        }
        for (const auto& word : kernel::split(earlier.outputs, ' ')) {
            text.outputs += renumbered(word) + " ";
        }
    }

    ProgramText text;
    int64_t biases = 0;

private:
    void add_layer(const std::vector<std::string>& words) {
        std::map<std::string, std::string> settings;
        std::transform(words.begin() + 1, words.end(), std::inserter(settings, settings.end()),
                       [](const auto& word) { return kernel::cut(word, '='); });
        const auto take = [&](const char* key) { return settings.count(key) ? settings.extract(key).mapped() : ""; };
        const auto sources = renumbered(take("from")), x = kernel::cut(sources, '+').first;
        const auto number = std::to_string(lines_++);
        if (const auto batch = take("batch"); !batch.empty()) {
            text.layers += "require " + x + ".0=" + batch + "; ";
        }
        if (const auto steps = take("steps"); !steps.empty()) {
            text.layers += "require " + x + ".1=" + steps + "; ";
        }
        if (const auto most = take("most_steps"); !most.empty()) {
            text.layers += "size n" + number + "=max:" + x + ".1," + most + "; require n" + number + "=" + most + "; ";
        }

        const bool has_softmax = settings.count("f") && settings["f"] == "softmax" && words[0] == "dense";
        if (words[0] == "blank") {
            const auto mask = take("mask"), shape = mask + ".0," + mask + ".1," + x + ".2";
            text.layers += "view v" + number + "=" + mask + " shape=" + shape + " strides=" + mask +
                           ".1,1,0; map from=v" + number + "+" + sources + " f=$0,$1,0,select";
        } else {
            const bool is_gru = words[0] == "gru",
                       reset_after = settings.count("reset") && settings["reset"] == "after";
            text.layers += words[0] + " from=" + sources + matrix(" W", "w0") + (is_gru ? matrix(" R", "w1") : "") +
                           " B=w2" + (reset_after ? " Rb=w2" : "");
            biases +=
                kernel::checked_width(kernel::number_of("units", settings["units"])) * (is_gru ? 3 + reset_after : 1);
        }
        for (const auto& [key, value] : settings) {
            text.layers += " " + key + "=" + (key == "f" && has_softmax ? "linear" : value);
        }
        if (has_softmax) {
            text.layers += "; normalise from=y" + number + " f=softmax", ++lines_;
        }
        text.layers += "; ", numbers_.push_back(lines_ - 1);
    }

    std::string matrix(const std::string& key, const std::string& pool) const {
        return key + "=" + pool + (format_.empty() ? "" : key + ".format=" + format_) +
               (format_ == "int8" ? key + ".scales=w3" : "");
    }

    // A softmax is now a layer of its own.
    std::string renumbered(const std::string& names) const {
        std::string today;
        for (const auto& name : kernel::split(names, '+')) {
            const size_t number = kernel::number_of("a value", name.substr(1));
            kernel::require(name[0] == 'x' || number < numbers_.size(), "an earlier value, got '" + name + "'");
            today +=
                (today.empty() ? "" : "+") + (name[0] + std::to_string(name[0] == 'x' ? number : numbers_[number]));
        }
        return today;
    }

    const std::string format_;
    size_t lines_ = 0;
    std::vector<size_t> numbers_;
};

// Version 3 has a format, and with int8 the scales follow the biases in B.
NodePtr read_program(ov::OutputVector inputs, ov::AttributeVisitor& visitor, const std::string& format) {
    ProgramText earlier;
    visit_program(visitor, earlier);
    EarlierProgram program(earlier, format);
    auto& text = program.text;
    const bool has_scales = format == "int8";
    text.inputs.insert(0, has_scales ? "weights weights weights weights" : "weights weights weights");
    if (has_scales) {
        const auto parts =
            pieces(std::make_shared<v1::Reshape>(inputs.at(2), integers({1}, {-1}), false), 0, {program.biases, -1});
        inputs[2] = parts[0];
        inputs.insert(inputs.begin() + 3, parts[1]);
    }
    return GRUKernel::make(inputs, text);
}

NodePtr read_version_2(ov::OutputVector inputs, ov::AttributeVisitor& visitor) {
    return read_program(std::move(inputs), visitor, "");
}

NodePtr read_version_3(ov::OutputVector inputs, ov::AttributeVisitor& visitor) {
    const auto format = attribute(visitor, "weight_format");
    kernel::require(!format.empty(), "a weight_format");
    return read_program(std::move(inputs), visitor, format);
}

NodePtr read_sequence(ov::OutputVector inputs, ov::AttributeVisitor& visitor) {
    kernel::require(inputs.size() == 6, "6 inputs");
    return kernel_for_sequence(form_of(visitor, "w2"), attribute(visitor, "direction"), inputs);
}

// Stands in while a node is read, and is cloned as the node of the current version that it means.
template <Read* ReadAs>
class Earlier : public Op {
public:
    bool visit_attributes(ov::AttributeVisitor& visitor) override try {
        return bool(current_ = ReadAs(input_values(), visitor));
    } catch (const std::logic_error& problem) {
        OPENVINO_THROW(get_type_name(), " of version ", get_type_info().version_id, " is damaged: ", problem.what());
    }

    NodePtr clone_with_new_inputs(const ov::OutputVector&) const override { return current_; }

private:
    NodePtr current_;
};

// clang-format off
struct Kernel1 : Earlier<read_version_1> { OPENVINO_OP("GRUKernel", "ov_gru_1"); };
struct Kernel2 : Earlier<read_version_2> { OPENVINO_OP("GRUKernel", "ov_gru_2"); };
struct Kernel3 : Earlier<read_version_3> { OPENVINO_OP("GRUKernel", "ov_gru_3"); };
struct Sequence2 : Earlier<read_sequence> { OPENVINO_OP("GRUSequenceKernel", "ov_gru_2"); };
// clang-format on

}  // namespace

// An extension's node would not be cloned, so these are in the table of operation sets alone.
void enter_earlier_versions() {
    enter_operation_set<Kernel1>();
    enter_operation_set<Kernel2, Sequence2>();
    enter_operation_set<Kernel3>();
}

}  // namespace ov_gru
