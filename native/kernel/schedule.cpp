#include "kernel/schedule.hpp"

#include <algorithm>

namespace ov_gru::kernel {
namespace {

// A weight of W serves many steps while it is in a register.
size_t projection_cost(const Layer& layer) {
    return weight_counts(layer).input / 2;
}

// A projection that is most of its layer is better divided evenly, as slices do.
bool may_project_ahead(const Layer& layer) {
    return layer.kind == Layer::kGru && !layer.is_projected && 5 * projection_cost(layer) < 3 * cost_of(layer);
}

size_t clock_of(const Program& program, const Layer& layer) {
    return program.values()[layer.result].clock;
}

bool has_steps(const Program& program, const Layer& layer) {
    return program.values()[layer.result].kind == Value::kSteps;
}

bool are_twins(const Program& program, size_t first) {
    if (first + 1 == program.layers().size()) {
        return false;
    }
    const Layer &one = program.layers()[first], &other = program.layers()[first + 1];
    return one.kind == Layer::kGru && other.kind == Layer::kGru && cost_of(one) == cost_of(other) &&
           has_steps(program, one) && has_steps(program, other) && clock_of(program, one) == clock_of(program, other) &&
           !reads(other, one.result) && !reads(other, one.result + 1);
}

// The end of the layers from `first` on that need, for each step, nothing but the steps up to it.
size_t end_of_forward(const Program& program, size_t first) {
    const auto& layers = program.layers();
    size_t end = first;
    for (; end < layers.size() && !are_twins(program, end); ++end) {
        const Layer& layer = layers[end];
        if (!has_steps(program, layer) || layer.variant.reverse || layer.start >= layers[first].result ||
            clock_of(program, layer) != clock_of(program, layers[first])) {
            break;
        }
    }
    return end;
}

Run run_of(const Program& program, Run::Kind kind, Range layers) {
    Run run{kind, layers, layers.begin + 1, false, 0};
    for (size_t index = layers.begin; index < layers.end; ++index) {
        run.cost += cost_of(program.layers()[index]);
    }
    return run;
}

// Cut where the two threads' shares are most even. A pipeline goes at the pace of the larger.
std::optional<Run> pipeline_of(const Program& program, Range layers) {
    Run run = run_of(program, Run::kPipeline, layers);
    size_t before = 0, slower = run.cost;
    const auto consider = [&](size_t second, bool projects_ahead, size_t first_share) {
        if (const size_t larger = std::max(first_share, run.cost - first_share); larger < slower) {
            slower = larger, run.second = second, run.projects_ahead = projects_ahead;
        }
    };
    for (size_t second = layers.begin; second < layers.end; ++second) {
        const Layer& layer = program.layers()[second];
        consider(second, false, before);
        if (may_project_ahead(layer)) {
            consider(second, true, before + projection_cost(layer));
        }
        before += cost_of(layer);
    }
    return 3 * slower < 2 * run.cost ? std::optional(run) : std::nullopt;
}

}  // namespace

size_t cost_of(const Layer& layer) {
    constexpr size_t kActivations = 4'000;  // a step waits for them, however few its units are

    const size_t activations = layer.kind == Layer::kGru ? kActivations : layer.units;
    return projection_cost(layer) + weight_counts(layer).recurrent + activations;
}

std::vector<Run> schedule(const Program& program) {
    std::vector<Run> runs;
    for (size_t first = 0; first < program.layers().size(); first = runs.back().layers.end) {
        if (are_twins(program, first)) {
            runs.push_back(run_of(program, Run::kTwins, {first, first + 2}));
        } else {
            const auto pipeline = pipeline_of(program, {first, end_of_forward(program, first)});
            runs.push_back(pipeline.value_or(run_of(program, Run::kAlone, {first, first + 1})));
        }
    }
    return runs;
}

}  // namespace ov_gru::kernel
