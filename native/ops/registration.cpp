#include "ops/registration.hpp"

#include <mutex>
#include <openvino/core/op_extension.hpp>

#include "ops/gru_kernel.hpp"
#include "ops/sequence_kernel.hpp"

namespace ov_gru {

std::vector<ov::Extension::Ptr> kernel_operations() {
    static std::once_flag entered;
    std::call_once(entered, [] { enter_earlier_versions(), enter_operation_set<GRUKernel, GRUSequenceKernel>(); });
    return {std::make_shared<ov::OpExtension<GRUKernel>>(), std::make_shared<ov::OpExtension<GRUSequenceKernel>>()};
}

}  // namespace ov_gru
