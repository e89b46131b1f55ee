// A program with its weights packed, and the calls that run it.

#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "kernel/program.hpp"
#include "kernel/schedule.hpp"

namespace ov_gru::kernel {

// Any number of threads may call it at once.
class Network {
public:
    class Call;

    Network(Program program, const Pools& pools);

private:
    // What a call works in. The next call takes it over, and so allocates nothing unless it is larger.
    struct Workspace {
        struct alignas(kApart) OfLayer {  // threads write to different ones
            std::vector<View> sources;
            std::shared_ptr<void> scratch;
        };
        std::vector<View> values;
        std::vector<Buffer> buffers;        // by value
        std::vector<const uint8_t*> masks;  // by value
        std::vector<View> destinations;     // for each part of each output
        std::vector<OfLayer> layers;
        OfLayer leader;  // for what one thread of a pipeline does ahead for the other
        Buffer ahead;
    };

    struct Need {
        bool is_read = false;                 // by a layer
        std::optional<size_t> destination{};  // a part of an output that the value is
    };

    size_t most_bytes_per_step(const Run& run) const;

    const Program program_;
    const InstructionSet instruction_set_;
    const std::vector<Run> runs_;
    std::vector<Need> needs_;  // by value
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
    void place_results(const Line& line);
    void run_layers(const Run& run, size_t threads);
    void run_pipeline(const Run& run, size_t steps);
    void run_layer(size_t index, Range steps, size_t threads, const View& ahead = {});
    Sources sources_of(size_t index, Range steps, std::vector<View>& views) const;

    const Network& network_;
    const std::vector<Line>& lines_;
    const size_t batch_;
    std::unique_ptr<Workspace> space_;
    size_t inputs_ = 0, outputs_ = 0;
};

}  // namespace ov_gru::kernel
