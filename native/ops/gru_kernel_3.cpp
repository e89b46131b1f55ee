#include "ops/gru_kernel_3.hpp"

#include <openvino/core/attribute_visitor.hpp>

#include "ops/words.hpp"

namespace ov_gru::v3 {

using kernel::Format;

bool GRUKernel::visit_attributes(ov::AttributeVisitor& visitor) {
    visitor.on_attribute("weight_format", weight_format_);
    return ProgramOp::visit_attributes(visitor);
}

void GRUKernel::validate_and_infer_types() {
    check_parses([&] {
        const auto format =
            parse_word<Format>("weight_format", weight_format_, {{"bf16", Format::kBf16}, {"int8", Format::kInt8}});
        if (format != format_) {
            format_ = format;
            forget_network();
        }
    });
    ProgramOp::validate_and_infer_types();
}

std::shared_ptr<ov::Node> GRUKernel::clone_with_new_inputs(const ov::OutputVector& inputs) const {
    const auto clone = std::make_shared<GRUKernel>();
    clone->weight_format_ = weight_format_, clone->format_ = format_;
    return completed(clone, inputs);
}

}  // namespace ov_gru::v3
