// usage: service LIBRARY MODEL.xml
//
// Serves a model that has one f32 input of a static shape. Each line of numbers on the standard input is one call, and
// is answered by a line with the first output. An empty line starts a new stream.

#include <algorithm>
#include <iostream>
#include <iterator>
#include <openvino/runtime/core.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

void parse(const std::string& line, ov::Tensor& input) {
    std::istringstream text(line);
    const std::vector<float> numbers(std::istream_iterator<float>(text), {});
    if (!text.eof() || numbers.size() != input.get_size()) {
        throw std::runtime_error("each line must hold " + std::to_string(input.get_size()) + " numbers");
    }
    std::copy(numbers.begin(), numbers.end(), input.data<float>());
}

void print(const ov::Tensor& output) {
    std::copy_n(output.data<float>(), output.get_size(), std::ostream_iterator<float>(std::cout, " "));
    std::cout << std::endl;
}

void serve(const std::string& library, const std::string& path) {
    ov::Core core;
    core.add_extension(library);
    auto model = core.compile_model(path, "CPU", ov::hint::inference_precision(ov::element::f32));
    if (model.inputs().size() != 1 || model.input().get_partial_shape().is_dynamic()) {
        throw std::runtime_error("the model must have one input of a static shape; convert it with --input");
    }

    // The request holds the stream's state. Writing to its own tensor saves binding one for each call.
    auto request = model.create_infer_request();
    auto input = request.get_input_tensor();
    for (std::string line; std::getline(std::cin, line);) {
        if (line.find_first_not_of(" \t\r") == std::string::npos) {
            request.reset_state();
        } else {
            parse(line, input);
            request.infer();
            print(request.get_output_tensor(0));
        }
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3) {
        std::cerr << "usage: service LIBRARY MODEL.xml\n";
        return 2;
    }
    try {
        serve(argv[1], argv[2]);
    } catch (const std::exception& error) {
        std::cerr << "service: " << error.what() << '\n';
        return 1;
    }
}
