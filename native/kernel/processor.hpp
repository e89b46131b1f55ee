// All that depends on the processor at run time.

#pragma once

#include <vector>

#include "kernel/instruction_set.hpp"

namespace ov_gru::kernel {

struct InstructionSet {
    const char* name;
    size_t lanes;
    std::vector<const Encoding*> encodings;  // the preferred first. The last holds any weights

    template <typename Job>
    void run(const Job& job, Range range) const {
#if defined(__x86_64__)
        if (lanes > 4) {
            return lanes == 8 ? run_vectors<Job, 8>(job, range) : run_vectors<Job, 16>(job, range);
        }
#endif
        run_vectors<Job, 4>(job, range);
    }
};

// The best that the processor has, or the one that the environment variable OV_GRU_KERNEL_ISA names.
InstructionSet choose_instruction_set();

constexpr size_t kSpinsBeforeYielding = 4096;

// Tells the processor that this thread is waiting for another.
inline void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

// Asks for cache lines that this thread will write to, which another has read.
template <typename Element>
[[gnu::always_inline]] inline void claim_for_writing(const Element* first, size_t count) {
    for (auto line = reinterpret_cast<const char*>(first); line < reinterpret_cast<const char*>(first + count);
         line += 64) {
#if defined(__x86_64__)
        asm("prefetchw %0" : : "m"(*line));  // the builtin would need a flag, though every such processor accepts it
#else
        __builtin_prefetch(line, 1);
#endif
    }
}

// While it lives, this thread takes denormal numbers for zero, as TensorFlow's threads do. A decaying state would
// otherwise slow each product down many times on some processors.
class FlushingDenormals {
public:
    FlushingDenormals();
    ~FlushingDenormals();
    FlushingDenormals(const FlushingDenormals&) = delete;
    FlushingDenormals& operator=(const FlushingDenormals&) = delete;

private:
    [[maybe_unused]] unsigned saved_ = 0;
};

}  // namespace ov_gru::kernel
