#include "translators/unsized_variable.hpp"

#include <set>

#include "stock_translator.hpp"
#include "translators/translators.hpp"

namespace ov_gru {
namespace {

namespace tf = ov::frontend::tensorflow;

// A variable's node, as if it declared a vector of this size.
class SizedDecoder : public tf::DecoderBase {
public:
    SizedDecoder(std::shared_ptr<tf::DecoderBase> node, int64_t size) : node_(std::move(node)), shape_{size} {}

    ov::Any get_attribute(const std::string& name) const override {
        return name == "shape" ? ov::Any(shape_) : node_->get_attribute(name);
    }
    size_t get_input_size() const override { return node_->get_input_size(); }
    void get_input_node(size_t input, std::string& producer, std::string& port, size_t& index) const override {
        node_->get_input_node(input, producer, port, index);
    }
    const std::string& get_op_type() const override { return node_->get_op_type(); }
    const std::string& get_op_name() const override { return node_->get_op_name(); }

private:
    std::shared_ptr<tf::DecoderBase> node_;
    ov::PartialShape shape_;
};

}  // namespace

UnsizedVariable::UnsizedVariable(const NodeContext& node, tf::CreatorFunction read)
    : Unavailable(node.get_attribute<ov::element::Type>("dtype"),
                  refusal(node, "OpenVINO cannot read a variable of unknown shape. Freeze the graph in TensorFlow")),
      read_([read = std::move(read), decoder = node.get_decoder(), states = node.get_variable_state_map(),
             session = node.get_translate_session()](int64_t size) {
          const ov::OutputVector no_inputs;
          return read(NodeContext(std::make_shared<SizedDecoder>(decoder, size), no_inputs, states, session))[0].port;
      }) {}

std::shared_ptr<UnsizedVariable> UnsizedVariable::behind(Value value) {
    static const std::set<std::string> passing{"Switch", "Enter", "Identity", "Convert"};
    while (passing.count(value.get_node()->get_type_name())) {
        value = value.get_node()->input_value(0);
    }
    return ov::as_type_ptr<UnsizedVariable>(value.get_node_shared_ptr());
}

bool UnsizedVariable::holds(int64_t size) {
    if (!values_) {
        try {  // with no checkpoint, OpenVINO's answer is not a Constant
            values_ = ov::as_type_ptr<ov::op::v0::Constant>(read_(size).get_node_shared_ptr());
        } catch (const ov::Exception&) {
            return false;
        }
    }
    return values_ && values_->get_output_partial_shape(0)[0] == size;
}

std::shared_ptr<ov::Node> UnsizedVariable::clone_with_new_inputs(const ov::OutputVector& inputs) const {
    return values_ ? values_->clone_with_new_inputs(inputs) : Unavailable::clone_with_new_inputs(inputs);
}

bool UnsizedVariable::constant_fold(ov::OutputVector& outputs, const ov::OutputVector& inputs) {
    if (!values_) {
        return Unavailable::constant_fold(outputs, inputs);
    }
    outputs[0] = values_;
    return true;
}

tf::CreatorFunctionNamedAndIndexed variable_translator(const std::string& op_type) {
    return [stock = stock_translator(op_type)](const NodeContext& node) -> NamedOutputVector {
        try {
            return stock(node);
        } catch (const ov::Exception&) {
            if (node.get_attribute<ov::PartialShape>("shape", ov::PartialShape::dynamic()).is_static()) {
                throw;
            }
            return as_outputs_of(node, {make<UnsizedVariable>(node, stock)});
        }
    };
}

}  // namespace ov_gru
