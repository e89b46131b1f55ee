#include "kernel/processor.hpp"

#include <algorithm>
#include <cstdlib>
#include <openvino/core/except.hpp>
#include <string>

namespace ov_gru::kernel {

// What kernel.cmake compiles for each instruction set.
// clang-format off
namespace portable    { extern const Encoding f32; }
namespace avx2        { extern const Encoding f32, f16, f16_in_each_tile, int8_words; }
namespace avx2_vnni   { extern const Encoding int8_words, int8_bytes; }
namespace avx512      { extern const Encoding f32, f16, f16_by_halves, int8_words; }
namespace avx512_vnni { extern const Encoding int8_words, int8_bytes; }
namespace avx512_bf16 { extern const Encoding bf16; }
// clang-format on

namespace {

InstructionSet extended(InstructionSet base, const char* name, std::initializer_list<const Encoding*> preferred) {
    base.name = name;
    base.encodings.insert(base.encodings.begin(), preferred);
    std::stable_partition(base.encodings.begin(), base.encodings.end(),
                          [](auto* own) { return own->format != Format::kExact; });
    return base;
}

// From the least to the most capable.
std::vector<InstructionSet> supported() {
    std::vector<InstructionSet> sets{{"portable", 4, {&portable::f32}}};
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c")) {
        return sets;
    }
    sets.push_back({"avx2", 8, {&avx2::int8_words, &avx2::f16, &avx2::f32}});
    if (OV_GRU_EMULATE || __builtin_cpu_is("amd")) {
        sets.push_back(extended(sets.back(), "avx2_zen", {&avx2::f16_in_each_tile}));
    }
    if (OV_GRU_EMULATE || __builtin_cpu_supports("avxvnni")) {
        sets.push_back(extended(sets.back(), "avx2_vnni", {&avx2_vnni::int8_bytes, &avx2_vnni::int8_words}));
    }
    if (!OV_GRU_EMULATE && !(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                             __builtin_cpu_supports("avx512vl"))) {
        return sets;
    }
    sets.push_back({"avx512", 16, {&avx512::int8_words, &avx512::f16, &avx512::f32}});
    if (OV_GRU_EMULATE || __builtin_cpu_supports("avx512vnni")) {
        sets.push_back(extended(sets.back(), "avx512_vnni", {&avx512_vnni::int8_bytes, &avx512_vnni::int8_words}));
    }
    // Intel's processors take longer for a product of bf16 pairs than for two of f32.
    if (OV_GRU_EMULATE || (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))) {
        sets.push_back(extended(sets.back(), "avx512_bf16", {&avx512_bf16::bf16}));
    }
    if (OV_GRU_EMULATE || __builtin_cpu_is("amdfam19h")) {
        sets.push_back(extended(sets.back(), "avx512_zen4", {&avx512::f16_by_halves}));
    }
#endif
    return sets;
}

}  // namespace

InstructionSet choose_instruction_set() {
    const auto sets = supported();
    const char* wanted = std::getenv("OV_GRU_KERNEL_ISA");
    if (!wanted || !*wanted) {
        return sets.back();
    }
    std::string names;
    for (const auto& set : sets) {
        if (std::string(wanted) == set.name) {
            return set;
        }
        names += (names.empty() ? "" : ", ") + std::string(set.name);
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

#elif defined(__aarch64__)

FlushingDenormals::FlushingDenormals() : saved_(__builtin_aarch64_get_fpcr()) {
    constexpr unsigned kFlushToZero = 1 << 24;
    __builtin_aarch64_set_fpcr(saved_ | kFlushToZero);
}

FlushingDenormals::~FlushingDenormals() {
    __builtin_aarch64_set_fpcr(saved_);
}

#else

FlushingDenormals::FlushingDenormals() = default;
FlushingDenormals::~FlushingDenormals() = default;

#endif

}  // namespace ov_gru::kernel
