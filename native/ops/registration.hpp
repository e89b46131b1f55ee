// How OpenVINO comes to know the kernel's operations.

#pragma once

#include <openvino/core/extension.hpp>
#include <openvino/opsets/opset.hpp>
#include <vector>

namespace ov_gru {

// Every Core of the process can then read them. Under CACHE_MODE=OPTIMIZE_SIZE the CPU device needs that, as it reads
// its cache without a Core's extensions. The table is exposed as const, but is an ordinary map; the library is never
// unloaded.
template <typename First, typename... Others>
void enter_operation_set() {
    const std::string version = First::get_type_info_static().version_id;
    static ov::OpSet operations(version);
    (operations.insert<First>(), ..., operations.insert<Others>());
    const auto& table = ov::get_available_opsets();
    const_cast<std::decay_t<decltype(table)>&>(table).emplace(version, []() -> const ov::OpSet& { return operations; });
}

void enter_earlier_versions();

// The current version of each. Also enters every version that saved IR may name.
std::vector<ov::Extension::Ptr> kernel_operations();

// These put the kernel in place of OpenVINO's own recurrent operations as IR is read.
std::vector<ov::Extension::Ptr> kernel_replacements();

}  // namespace ov_gru
