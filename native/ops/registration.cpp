#include "ops/registration.hpp"

#include <openvino/core/op_extension.hpp>
#include <openvino/opsets/opset.hpp>

#include "ops/gru_kernel_1.hpp"
#include "ops/gru_kernel_2.hpp"
#include "ops/gru_kernel_3.hpp"
#include "ops/sequence_kernel.hpp"

namespace ov_gru {
namespace {

// Under CACHE_MODE=OPTIMIZE_SIZE the CPU device reads its cache with a reader of its own, which knows no Core's
// extensions. It does know the process's table of operation sets, so the version is entered there too. The table is
// exposed as const, but is an ordinary map; the library is never unloaded.
template <typename First, typename... Others>
void add_version(std::vector<ov::Extension::Ptr>& extensions) {
    extensions.insert(extensions.end(),
                      {std::make_shared<ov::OpExtension<First>>(), std::make_shared<ov::OpExtension<Others>>()...});

    [[maybe_unused]] static const bool entered = [] {
        const std::string version = First::get_type_info_static().version_id;
        static ov::OpSet operations(version);
        (operations.insert<First>(), ..., operations.insert<Others>());
        const auto& table = ov::get_available_opsets();
        return const_cast<std::decay_t<decltype(table)>&>(table)
            .emplace(version, []() -> const ov::OpSet& { return operations; })
            .second;
    }();
}

// Python's NodeFactory goes by names alone, and takes the last extension of each. "GRUKernel" stays version 1 to it.
template <typename Operation>
class ByName : public ov::OpExtension<Operation> {
public:
    explicit ByName(const char* name) : name_(name, Operation::get_type_info_static().version_id) {}

    const ov::DiscreteTypeInfo& get_type_info() const override { return name_; }

private:
    const ov::DiscreteTypeInfo name_;
};

}  // namespace

std::vector<ov::Extension::Ptr> kernel_operations() {
    std::vector<ov::Extension::Ptr> extensions;
    add_version<v3::GRUKernel>(extensions);
    add_version<v2::GRUKernel, v2::GRUSequenceKernel>(extensions);
    add_version<v1::GRUKernel>(extensions);
    extensions.push_back(std::make_shared<ByName<v2::GRUKernel>>("GRUKernel2"));
    extensions.push_back(std::make_shared<ByName<v3::GRUKernel>>("GRUKernel3"));
    return extensions;
}

}  // namespace ov_gru
