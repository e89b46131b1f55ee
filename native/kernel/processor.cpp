#include "kernel/processor.hpp"

#include <cstdlib>
#include <openvino/core/except.hpp>
#include <string>
#include <vector>

namespace ov_gru::kernel {
namespace {

struct Choice {
    const char* name;
    const InstructionSet* instruction_set;
};

// From the narrowest to the widest.
std::vector<Choice> supported() {
    std::vector<Choice> choices{{"portable", &portable}};
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        choices.push_back({"avx2", &avx2});
        if (OV_GRU_EMULATE_AVX512 || __builtin_cpu_supports("avx512f")) {
            choices.push_back({"avx512", &avx512});
        }
    }
#endif
    return choices;
}

}  // namespace

const InstructionSet& choose_instruction_set() {
    const auto choices = supported();
    const char* wanted = std::getenv("OV_GRU_KERNEL_ISA");
    if (!wanted || !*wanted) {
        return *choices.back().instruction_set;
    }
    std::string names;
    for (const auto& [name, instruction_set] : choices) {
        if (std::string(wanted) == name) {
            return *instruction_set;
        }
        names += (names.empty() ? "" : ", ") + std::string(name);
    }
    OPENVINO_THROW("OV_GRU_KERNEL_ISA is '", wanted, "', but this processor runs only: ", names);
}

#if defined(__x86_64__)

FlushingDenormals::FlushingDenormals() : saved_(__builtin_ia32_stmxcsr()) {
    constexpr unsigned kFlushResults = 0x8000, kFlushOperands = 0x40;
    __builtin_ia32_ldmxcsr(saved_ | kFlushResults | kFlushOperands);
}

FlushingDenormals::~FlushingDenormals() {
    __builtin_ia32_ldmxcsr(saved_);
}

#else

FlushingDenormals::FlushingDenormals() = default;
FlushingDenormals::~FlushingDenormals() = default;

#endif

}  // namespace ov_gru::kernel
