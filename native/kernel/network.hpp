// A program with its weights packed, and the calls that run it.

#pragma once

#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "kernel/program.hpp"
#include "kernel/recurrence.hpp"
#include "kernel/schedule.hpp"

namespace ov_gru::kernel {

// Any number of threads may call it at once.
class Network {
public:
    class Call;

    // Each of the weights holds those of all layers, one after the other.
    Network(std::shared_ptr<const Program> program, Weights weights);

private:
    // What a call works in. The next call takes it over, and so allocates nothing unless it is larger.
    struct Workspace {
        struct alignas(kApart) OfLayer {  // threads write to different ones
            std::vector<View> sources;
            Buffer result;
            Recurrence::Scratch scratch;
            View state;  // so far
        };
        std::vector<View> values;
        std::vector<const uint8_t*> masks;  // by value
        std::vector<View> destinations;     // for each part of each output
        std::vector<OfLayer> layers;
        OfLayer ahead;  // for the projections that one thread of a pipeline makes for the other
    };

    struct Stage {
        std::variant<std::monostate, Recurrence, PackedMatrix> weights;
        bool is_read = false;                 // its result, by a later layer
        std::optional<size_t> destination{};  // the first part of an output that its result is
    };

    size_t most_recurrent_bytes(const Run& run) const;

    const std::shared_ptr<const Program> program_;
    const InstructionSet instruction_set_;
    const std::vector<Run> runs_;
    std::vector<Stage> stages_;
    std::vector<ValueId> output_parts_;
    mutable std::mutex mutex_;
    mutable std::vector<std::unique_ptr<Workspace>> idle_;
    mutable size_t workspaces_ = 0;
};

// To be given every input and every part of every output, in the program's order, and then run.
class Network::Call {
public:
    Call(const Network& network, size_t batch);
    ~Call();

    void input(const View& view) { space_->values[inputs_++] = view; }
    void mask(const uint8_t* flags) { space_->masks[inputs_++] = flags; }  // null is all true
    void output(const View& view) { space_->destinations[outputs_++] = view; }
    void run();

private:
    void place_result(size_t index);
    void run_layers(const Run& run, size_t threads);
    void run_pipeline(const Run& run, size_t steps);
    // Only a batch of one row may have its steps run in several calls.
    void run_layer(size_t index, Range steps, size_t threads, const View& projections = {});
    Sources sources_of(size_t index, Range steps, std::vector<View>& views) const;

    const Network& network_;
    const std::vector<Layer>& layers_;
    const size_t batch_;
    std::unique_ptr<Workspace> space_;
    size_t inputs_ = 0, outputs_ = 0;
};

}  // namespace ov_gru::kernel
