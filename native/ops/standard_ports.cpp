#include "ops/standard_ports.hpp"

#include "ops/gru_kernel.hpp"
#include "ops/sequence_kernel.hpp"

namespace ov_gru {
namespace {

using std::to_string;

// Of W or R, which are the third and the second input from the end.
std::string last_size(const ov::OutputVector& inputs, size_t from_the_end) {
    const auto& shape = inputs.at(inputs.size() - from_the_end).get_shape();
    return to_string(shape.at(shape.size() - 1));
}

// Adds a layer, its starts from the input numbered `first_start` on, and its final states.
void add_layer(ProgramText& text, const std::string& cell, const ov::OutputVector& inputs, size_t states,
               size_t first_start, size_t number) {
    text.layers += (number ? "; " : "") + cell + " from=x0 units=" + last_size(inputs, 2) + " W=w0 R=w1 B=w2";
    for (size_t state = 0; state < states; ++state) {
        text.inputs += " rows:" + last_size(inputs, 2);
        text.layers += (state ? " start_c=x" : " start=x") + to_string(first_start + number * states + state);
        text.outputs += (state ? " c" : " h") + to_string(number);
    }
}

}  // namespace

std::shared_ptr<ov::Node> kernel_for_cell(const std::string& cell, const ov::OutputVector& inputs) {
    ProgramText text{"weights weights weights rows:" + last_size(inputs, 3), "", ""};
    add_layer(text, cell + " direction=forward", inputs, inputs.size() - 4, 1, 0);
    ov::OutputVector ports = inputs;
    std::rotate(ports.begin(), ports.end() - 3, ports.end());
    return KernelOp::make<GRUKernel>(ports, text);
}

std::shared_ptr<ov::Node> kernel_for_sequence(const std::string& cell, const std::string& direction,
                                              const ov::OutputVector& inputs) {
    const auto directions =
        direction == "bidirectional" ? std::vector<std::string>{"forward", "reverse"} : std::vector{direction};
    ProgramText text{"weights weights weights steps:" + last_size(inputs, 3) + " mask", "", ""};
    for (size_t number = 0; number < directions.size(); ++number) {
        text.outputs += " y" + to_string(number);
        add_layer(text, cell + " mask=x1 direction=" + directions[number], inputs, inputs.size() - 5, 2, number);
    }
    ov::OutputVector ports = inputs;
    std::rotate(ports.begin() + 1, ports.end() - 4, ports.end() - 3);  // the lengths before the states
    std::rotate(ports.begin(), ports.end() - 3, ports.end());
    return KernelOp::make<GRUSequenceKernel>(ports, text);
}

}  // namespace ov_gru
