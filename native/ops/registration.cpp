#include "ops/registration.hpp"

#include <openvino/core/op_extension.hpp>
#include <openvino/opsets/opset.hpp>

#include "ops/gru_kernel.hpp"
#include "ops/sequence_kernel.hpp"

namespace ov_gru {
namespace {

// Under CACHE_MODE=OPTIMIZE_SIZE the CPU device reads its cache with a reader of its own, which knows no Core's
// extensions. It does know the process's table of operation sets, so the version is entered there too. The table is
// exposed as const, but is an ordinary map; the library is never unloaded.
bool enter_operation_set() {
    const std::string version = GRUKernel::get_type_info_static().version_id;
    static ov::OpSet operations(version);
    operations.insert<GRUKernel>();
    operations.insert<GRUSequenceKernel>();
    const auto& table = ov::get_available_opsets();
    return const_cast<std::decay_t<decltype(table)>&>(table)
        .emplace(version, []() -> const ov::OpSet& { return operations; })
        .second;
}

}  // namespace

std::vector<ov::Extension::Ptr> kernel_operations() {
    [[maybe_unused]] static const bool entered = enter_operation_set();
    auto extensions = readers_of_earlier_versions();
    // Python's NodeFactory goes by names alone, and takes the last extension of each.
    extensions.push_back(std::make_shared<ov::OpExtension<GRUKernel>>());
    extensions.push_back(std::make_shared<ov::OpExtension<GRUSequenceKernel>>());
    return extensions;
}

}  // namespace ov_gru
