#include "ops/standard_ports.hpp"

#include <map>

#include "ops/gru_kernel.hpp"

namespace ov_gru {
namespace {

using std::to_string;
using Blanks = std::map<char, std::string>;

// Each `%` and the letter behind it stand for one of the blanks.
std::string filled(std::string text, const Blanks& blanks) {
    for (size_t place; (place = text.find('%')) != std::string::npos;) {
        text.replace(place, 2, blanks.at(text.at(place + 1)));
    }
    return text;
}

// Of W or R, which are the third and the second input from the end.
size_t last_size(const ov::OutputVector& inputs, size_t from_the_end) {
    const auto& shape = inputs.at(inputs.size() - from_the_end).get_shape();
    return shape.at(shape.size() - 1);
}

// The weights come first.
std::shared_ptr<ov::Node> kernel_of(ov::OutputVector ports, const ProgramText& text, Blanks blanks) {
    blanks['I'] = to_string(last_size(ports, 3));
    std::rotate(ports.begin(), ports.end() - 3, ports.end());
    return GRUKernel::make(ports, {filled("weights weights weights " + text.inputs, blanks),
                                   filled(text.layers, blanks), filled(text.outputs, blanks)});
}

}  // namespace

std::shared_ptr<ov::Node> kernel_for_cell(const std::string& cell, const ov::OutputVector& inputs) {
    ProgramText text{"[?,%I] [?,%H]", cell + " from=x0 units=%H W=w0 R=w1 B=w2 direction=forward start=x1", "h0"};
    if (inputs.size() > 5) {
        text.inputs += " [?,%H]", text.layers += " start_c=x2", text.outputs += " c0";
    }
    return kernel_of(inputs, text, {{'H', to_string(last_size(inputs, 2))}});
}

// OpenVINO gives zeros where the kernel holds the states: past a row's length, and after a row without steps.
std::shared_ptr<ov::Node> kernel_for_sequence(const std::string& cell, const std::string& direction,
                                              const ov::OutputVector& inputs) {
    const auto directions =
        direction == "bidirectional" ? std::vector<std::string>{"forward", "reverse"} : std::vector{direction};
    const size_t states = inputs.size() - 5, count = directions.size(), hidden = last_size(inputs, 2);
    ProgramText text{
        states > 1 ? "[?,?,%I] [?,%D,%H] [?,%D,%H] [?]" : "[?,?,%I] [?,%D,%H] [?]",
        "require %L.0=x0.0; size run=times:x0.1,%H; size runs=times:run,%D; size any=min:x0.1,1; "
        "range size=x0.1; view step=y0 shape=x0.0,x0.1 strides=0,1; "
        "view end=%L shape=x0.0,x0.1 strides=1,0; map from=step+end f=$0,$1,less; "
        "view first=y1 shape=x0.0,any strides=x0.1,1; reduce from=first f=sum over=width; "
        "view live=y1 shape=x0.0,%D,x0.1,%H strides=x0.1,0,1,0; view ran=y2 shape=x0.0,%D,%H strides=1,0,0; ",
        ""};
    Blanks blanks{{'D', to_string(count)},
                  {'H', to_string(hidden)},
                  {'W', to_string(count * hidden)},
                  {'L', "x" + to_string(1 + states)}};
    size_t line = 3;
    std::string results[3];  // every step, and each final state, of all directions
    for (size_t index = 0; index < count; ++index) {
        blanks['k'] = to_string(line++), blanks['o'] = to_string(index * hidden);
        text.layers += filled("view start%k=x1 shape=x1.0,%H strides=%W,1 offset=%o; ", blanks);
        text.layers += filled(states > 1 ? "view cell%k=x2 shape=x2.0,%H strides=%W,1 offset=%o; " : "", blanks);
        text.layers += filled(cell + (states > 1 ? " start_c=cell%k" : "") + " direction=" + directions[index] +
                                  " from=x0 units=%H W=w0 R=w1 B=w2 mask=y1 start=start%k; "
                                  "view all%k=y%k shape=x0.0,run strides=run,1; ",
                              blanks);
        results[0] += filled("+all%k", blanks), results[1] += filled("+h%k", blanks),
            results[2] += filled("+c%k", blanks);
    }
    for (size_t port = 0; port <= states; ++port) {
        blanks['k'] = to_string(line++), blanks['r'] = results[port].substr(1);
        text.layers += filled(port == 0 ? "join from=%r; view held%k=y%k shape=x0.0,%D,x0.1,%H strides=runs,run,%H,1; "
                                          "map from=live+held%k f=$0,$1,0,select; "
                                        : "join from=%r; view held%k=y%k shape=x0.0,%D,%H strides=%W,%H,1; "
                                          "map from=ran+held%k f=$0,$1,0,select; ",
                              blanks);
        text.outputs += " y" + to_string(line++);
    }
    return kernel_of(inputs, text, blanks);
}

}  // namespace ov_gru
