// Gives a Keras layer its mask back.
//
// Keras hands CudnnRNNV3 the number of true steps in each row, and asserts that they all lie in front. OpenVINO drops
// assertions. So the live steps are moved to the front, and their results back, which is right for any mask.
//
//     mask      0 1 0 1
//     slots     2 0 3 1
//     run on    b d . .      giving  B D 0 0
//     result    0 B 0 D

#pragma once

#include <optional>

#include "translators/cudnn/operands.hpp"

namespace ov_gru::cudnn {

class KerasMask {
public:
    // Elsewhere a count is just a count. Keras is told by how it packs its kernels into the buffer.
    static std::optional<KerasMask> of(const Operands& in);

    // [N, T, I], with the live steps first, in the order in which they run.
    Value gathered() const;

    // The operation's output, from that of a run on `gathered`.
    Value scattered(const Value& y) const;

private:
    KerasMask(const Value& x, const Value& mask, const Value& lengths);

    Value m_x, m_lengths;
    bool m_backwards;
    Value m_positions, m_slots;  // [N, T]: each step's own place, and its place in the run
};

}  // namespace ov_gru::cudnn
