// Weights as they are.

#include "kernel/encodings/tiles.hpp"

namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET {
namespace {

struct F32 : Defaults {
    using Weight = float;

    static bool hold(float value, Weight& weight) {
        weight = value;
        return true;
    }

    static Vector fetch(const Weight* weights) { return load(weights); }
};

void multiply(const Product& product) {
    multiply_tiles<F32>({product});
}

}  // namespace

extern const Encoding f32 = encoding_of<F32>(multiply);

}  // namespace ov_gru::kernel::OV_GRU_INSTRUCTION_SET
