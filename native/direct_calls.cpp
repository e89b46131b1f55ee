// The engine without a request, for ov_gru_frontend/calling/engine.py. A function that can fail gives the reason.

#include <string>

#include "kernel/call.hpp"

namespace ov_gru::kernel {

struct Caller {
    std::shared_ptr<const Network> network;
    Call call{network};
};

// It lasts until the thread's next failure.
template <typename Work>
const char* reason_against(const Work& work) try {
    return work(), nullptr;
} catch (const std::exception& problem) {
    thread_local std::string reason;
    return (reason = problem.what()).c_str();
}

#pragma GCC visibility push(default)
extern "C" {

// The pools have the sizes that a node with this program has checked.
const char* ov_gru_open(const char* inputs, const char* layers, const char* outputs, const float* const* pools,
                        Caller** caller) {
    return reason_against([&] {
        Program program({inputs, layers, outputs});
        const Pools own(pools, pools + program.pool_sizes().size());
        *caller = new Caller{std::make_shared<const Network>(std::move(program), own)};
    });
}

// Another caller of the same weights.
const char* ov_gru_fork(const Caller* first, Caller** caller) {
    return reason_against([&] { *caller = new Caller{first->network}; });
}

void ov_gru_close(Caller* caller) {
    delete caller;
}

// Reads the axes of all inputs from `axes`, and writes those of all outputs behind them.
const char* ov_gru_plan(Caller* caller, int64_t* axes, size_t input_axes, size_t threads) {
    return reason_against([&] {
        caller->call.plan({axes, axes + input_axes}, threads);
        axes += input_axes;
        std::vector<size_t> shape;
        for (size_t output = 0; output < caller->network->program().outputs().size(); ++output) {
            caller->call.output_shape(output, shape);
            axes = std::copy(shape.begin(), shape.end(), axes);
        }
    });
}

const char* ov_gru_run(Caller* caller, float* const* ports) {
    return reason_against([&] { caller->call.run(ports); });
}
}
#pragma GCC visibility pop

}  // namespace ov_gru::kernel
