// A loop. Its body is a program of its own, which takes the states and a step of each sequence, and gives new states.

#if !defined(OV_GRU_LANES)

#include <numeric>

#include "kernel/call.hpp"
#include "kernel/chorus.hpp"
#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Scan : public Layer {
public:
    explicit Scan(Statement& statement)
        : body_(statement.body()),
          weights_(body_->weight_count()),
          states_(statement.units("states")),
          sequences_(number_of("sequences", statement.take("sequences"))),
          exits_(statement.says("while", "state")) {
        const SizeId steps = statement.size("steps");
        const Shape axes = statement.sizes("axes"), widths = statement.sizes("widths");
        const size_t sources = statement.source_count();
        require(sources == body_->input_count() && states_ <= sources && sequences_ <= sources - states_,
                "a source for each input of the body");
        require(body_->outputs().size() == states_ + widths.size(), "a state or a width for each output of the body");

        Shape counts;  // of the body's outputs
        auto axis = axes.begin();
        for (size_t source = 0; source < sources; ++source) {
            const size_t rank = body_->values()[source].shape.size();
            require(rank <= size_t(axes.end() - axis), "a size for each axis of the body's inputs");
            const SizeId count = statement.product({axis, axis + rank});
            const bool is_sequence = source >= states_ && source < states_ + sequences_;
            statement.require_source(source, is_sequence ? Shape{steps, count} : Shape{count});
            axis += rank;
            if (source < states_) {
                counts.push_back(count);
                finals_.push_back(statement.gives("s" + std::to_string(source) + "_", {count}));
            }
        }
        require(axis == axes.end(), "a size for each axis of the body's inputs");
        counts.insert(counts.end(), widths.begin(), widths.end());
        for (const SizeId count : counts) {
            results_.push_back(statement.gives("y" + std::to_string(results_.size()) + "_", {steps, count}));
        }
        taken_ = statement.gives("taken", {});
        steps_ = statement.measures(steps);
        for (const SizeId size : axes) {
            axes_.push_back(statement.measures(size));
        }
    }

    // Its first slot has one position.
    Cost cost(const View* views) const override {
        const size_t steps = views[steps_].width;
        return {steps > 0 ? steps * total_cost(placed_body(views)) : 0};
    }

    Reach reach() const override { return Reach::kAllSteps; }
    size_t bytes_per_step() const override { return weights_ * sizeof(float); }

    size_t threads_used(const View* views, size_t threads) const override { return deal(views, threads).threads; }

    void run(const Task& task) const override {
        auto& [chorus, workspaces] = task.scratch<Scratch>();
        const auto [threads, is_a_chorus] = deal(task.views, task.threads);
        workspaces.resize(std::max(workspaces.size(), is_a_chorus ? threads : 1));
        if (!is_a_chorus) {
            return run_steps(task, threads, workspaces[0], nullptr);
        }
        chorus.perform(threads, [&, &chorus = chorus, &workspaces = workspaces](size_t voice) {
            run_steps(task, 1, workspaces[voice], voice > 0 ? &chorus : nullptr);
        });
    }

private:
    struct alignas(kApart) Workspace {
        std::unique_ptr<Call> call;
        std::vector<int64_t> axes;
        std::vector<size_t> shape;
        std::vector<float*> ports, rooms;
        Buffer memory;
    };

    struct Scratch {
        Chorus chorus;
        std::vector<Workspace> workspaces;
    };

    struct Dealing {
        size_t threads;
        bool is_a_chorus;  // otherwise each layer has the threads, as in any program
    };

    Dealing deal(const View* views, size_t threads) const {
        constexpr size_t kFewRows = 4;

        if (threads == 1 || views[steps_].width == 0) {
            return {1, false};
        }
        const Placement& body = placed_body(views);
        const size_t cost = total_cost(body);
        if (cost > kFewRows * weights_ || views[steps_].width == 1) {
            return {cost < kWorthThreads ? 1 : threads, false};
        }
        const size_t voices = std::clamp<size_t>(largest_cost(body) / Chorus::kLeastShare, 1, threads);
        return {voices, voices > 1};
    }

    // A thread that only accompanies another gives no results.
    void run_steps(const Task& task, size_t threads, Workspace& scratch, const Chorus* accompanied) const {
        const View* views = task.views;
        const size_t steps = views[steps_].width, sources = task.x.count;
        require(steps <= kMostExact, "at most 16777216 steps in a loop");
        require(!exits_ || views[states_ - 1].width == 1, "one flag in the last state");
        auto& ports = scratch.ports;
        ports.resize(sources + results_.size());
        std::transform(views, views + sources, ports.begin(), [](const View& view) { return view.data; });
        float* const* rooms = steps > 0 ? plan(task, threads, scratch) : nullptr;

        size_t step = 0;
        for (; step < steps && (!exits_ || *ports[states_ - 1] != 0); ++step) {
            if (accompanied && accompanied->is_over()) {
                return;
            }
            for (size_t source = states_; source < states_ + sequences_; ++source) {
                ports[source] = views[source].data ? at(views[source], {step, 0}) : nullptr;
            }
            for (size_t output = 0; output < results_.size(); ++output) {
                const View& result = views[results_[output]];
                ports[sources + output] =
                    result.data && !accompanied ? at(result, {step, 0}) : rooms[2 * output + step % 2];
            }
            scratch.call->run_within(ports.data());
            std::copy_n(&ports[sources], states_, ports.begin());
        }
        if (accompanied) {
            return;
        }

        for (size_t state = 0; state < states_; ++state) {
            if (const View& final = views[finals_[state]]; final.data) {
                std::copy_n(ports[state], final.width, final.data);
            }
        }
        for (const Slot slot : results_) {
            if (const View& result = views[slot]; result.data) {
                std::fill_n(at(result, {step, 0}), (steps - step) * result.width, 0.0f);
            }
        }
        if (float* taken = views[taken_].data) {
            *taken = step;
        }
    }

    void pack(const Pools& pools) override {
        network_ = std::make_shared<const Network>(std::move(*body_), pools);
        body_.reset();
    }

    const std::vector<int64_t>& axes_in(const View* views, std::vector<int64_t>& axes) const {
        axes.resize(axes_.size());
        std::transform(axes_.begin(), axes_.end(), axes.begin(), [=](Slot slot) { return views[slot].width; });
        return axes;
    }

    // It lasts until the thread asks again.
    const Placement& placed_body(const View* views) const {
        thread_local std::vector<int64_t> axes, sizes;
        thread_local Placement placement;
        network_->program().measure(axes_in(views, axes).data(), sizes);
        placement.place(network_->program(), sizes);
        return placement;
    }

    // Gives two rooms for each output of the body, which steps write to by turns unless its history is kept.
    float* const* plan(const Task& task, size_t threads, Workspace& scratch) const {
        Call& call = *(scratch.call ? scratch.call : scratch.call = std::make_unique<Call>(network_));
        call.plan(axes_in(task.views, scratch.axes), threads);
        size_t total = 0;
        for (size_t output = 0; output < results_.size(); ++output) {
            call.output_shape(output, scratch.shape);
            const size_t width = task.views[results_[output]].width;
            require(std::accumulate(scratch.shape.begin(), scratch.shape.end(), size_t{1}, std::multiplies()) == width,
                    "a loop whose states and outputs keep their sizes");
            total += 2 * padded_stride(width);
        }
        float* memory = scratch.memory.reserve(total);
        scratch.rooms.resize(2 * results_.size());
        for (size_t room = 0; room < scratch.rooms.size(); ++room) {
            scratch.rooms[room] = memory, memory += padded_stride(task.views[results_[room / 2]].width);
        }
        return scratch.rooms.data();
    }

    std::unique_ptr<Program> body_;  // until the network has it
    std::shared_ptr<const Network> network_;
    const size_t weights_, states_, sequences_;
    const bool exits_;
    std::vector<Slot> results_;  // each output of the body, at all steps
    std::vector<Slot> finals_, axes_;
    Slot taken_, steps_;
};

}  // namespace

std::unique_ptr<Layer> read_scan(Statement& statement) {
    return std::make_unique<Scan>(statement);
}

}  // namespace ov_gru::kernel

#endif
