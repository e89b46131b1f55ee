#include "kernel/schedule.hpp"

#include <algorithm>

namespace ov_gru::kernel {
namespace {

// Work that is most of its layer is better divided evenly, as the layer itself does.
bool may_run_ahead(Cost cost) {
    return cost.ahead > 0 && 5 * cost.ahead < 3 * cost.total;
}

bool have_the_same_steps(const Program& program, const Line& one, const Line& other) {
    const Value &a = program.values()[one.sources[0]], &b = program.values()[other.sources[0]];
    return a.kind == Value::kSteps && b.kind == Value::kSteps && a.clock == b.clock;
}

// A layer that needs only its own step divides its steps among the threads instead.
bool are_twins(const Program& program, size_t first) {
    if (first + 1 == program.lines().size()) {
        return false;
    }
    const Line &one = program.lines()[first], &other = program.lines()[first + 1];
    return one.layer->reach() != Reach::kOwnStep && other.layer->reach() != Reach::kOwnStep &&
           one.layer->cost().total == other.layer->cost().total && have_the_same_steps(program, one, other) &&
           *std::max_element(other.operands.begin(), other.operands.end()) < one.results.begin;
}

// The end of the layers from `first` on that need, for each step, nothing but the steps up to it.
size_t end_of_forward(const Program& program, size_t first) {
    const auto& lines = program.lines();
    const auto follows_the_last_step = [&](ValueId value) {
        return value >= lines[first].results.begin && program.values()[value].kind == Value::kRows;
    };
    size_t end = first;
    for (; end < lines.size() && !are_twins(program, end); ++end) {
        const Line& line = lines[end];
        if (line.layer->reach() == Reach::kAllSteps || !have_the_same_steps(program, line, lines[first]) ||
            std::any_of(line.operands.begin(), line.operands.end(), follows_the_last_step)) {
            break;
        }
    }
    return end;
}

Run run_of(const Program& program, Run::Kind kind, Range layers) {
    Run run{kind, layers, layers.begin + 1, false, 0};
    for (size_t index = layers.begin; index < layers.end; ++index) {
        run.cost += program.lines()[index].layer->cost().total;
    }
    return run;
}

// Cut where the two threads' shares are most even. A pipeline goes at the pace of the larger.
std::optional<Run> pipeline_of(const Program& program, Range layers) {
    Run run = run_of(program, Run::kPipeline, layers);
    size_t before = 0, slower = run.cost;
    const auto consider = [&](size_t second, bool runs_ahead, size_t first_share) {
        if (const size_t larger = std::max(first_share, run.cost - first_share); larger < slower) {
            slower = larger, run.second = second, run.runs_ahead = runs_ahead;
        }
    };
    for (size_t second = layers.begin; second < layers.end; ++second) {
        const Cost cost = program.lines()[second].layer->cost();
        consider(second, false, before);
        if (may_run_ahead(cost)) {
            consider(second, true, before + cost.ahead);
        }
        before += cost.total;
    }
    return 3 * slower < 2 * run.cost ? std::optional(run) : std::nullopt;
}

}  // namespace

std::vector<Run> schedule(const Program& program) {
    std::vector<Run> runs;
    for (size_t first = 0; first < program.lines().size(); first = runs.back().layers.end) {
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
