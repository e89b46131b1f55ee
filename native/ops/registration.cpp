#include "ops/registration.hpp"

#include <mutex>
#include <openvino/core/op_extension.hpp>

#include "ops/gru_kernel.hpp"

namespace ov_gru {

std::vector<ov::Extension::Ptr> kernel_operations() {
    static std::once_flag entered;
    std::call_once(entered, [] { enter_earlier_versions(), enter_operation_set<GRUKernel>(); });
    return {std::make_shared<ov::OpExtension<GRUKernel>>()};
}

}  // namespace ov_gru
