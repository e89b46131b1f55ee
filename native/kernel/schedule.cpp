// Whole layers on each thread seldom meet, where the slices of one layer meet after every product. But slices divide R
// among their cores' caches, which matters more for a large one.

#include "kernel/schedule.hpp"

#include <algorithm>

namespace ov_gru::kernel {
namespace {

class Scheduler {
public:
    Scheduler(const Placement& placement, size_t threads)
        : placement_(placement), jobs_(placement.jobs), threads_(threads) {}

    Run run_from(size_t first) const {
        if (are_twins(first)) {
            return {Run::kTwins, {first, first + 2}, 2 * threads_used(first, threads_ / 2), first + 1};
        }
        return pipeline_of({first, end_of_forward(first)})
            .value_or(Run{Run::kAlone, {first, first + 1}, threads_used(first, threads_)});
    }

    size_t total_cost(size_t job) const { return positions_of(*views(job)) * cost(job).total; }

private:
    const View* views(size_t job) const { return &placement_.views[jobs_[job].slots.begin]; }
    Cost cost(size_t job) const { return jobs_[job].layer->cost(views(job)); }
    size_t threads_used(size_t job, size_t threads) const {
        return jobs_[job].layer->threads_used(views(job), threads);
    }

    // Whether holds(the slot that reads, the slot that wrote) for all that a job reads of the jobs from `first` on.
    template <typename Holds>
    bool for_all_readings(size_t first, size_t job, const Holds& holds) const {
        const auto& origins = placement_.origins;
        for (size_t read = jobs_[job].slots.begin; read < jobs_[job].slots.end; ++read) {
            for (size_t written = jobs_[first].slots.begin; written < jobs_[job].slots.begin; ++written) {
                if (origins[written].is_result && origins[written].store == origins[read].store &&
                    !holds(read, written)) {
                    return false;
                }
            }
        }
        return true;
    }

    // Any other layer divides its positions among the threads instead.
    bool are_twins(size_t first) const {
        constexpr size_t kCacheOfACore = 1 << 20;

        const auto fits = [&](size_t job) {
            const size_t bytes = jobs_[job].layer->bytes_per_step();
            return bytes > 0 && bytes <= threads_ / 2 * kCacheOfACore;
        };
        return first + 1 < jobs_.size() && fits(first) && fits(first + 1) &&
               total_cost(first) == total_cost(first + 1) && threads_for(2 * total_cost(first), threads_) > 1 &&
               for_all_readings(first, first + 1, [](size_t, size_t) { return false; });
    }

    // The end of the jobs from `first` on that need, for each step of one row, nothing but the steps up to it.
    size_t end_of_forward(size_t first) const {
        constexpr size_t kFewestSteps = 12, kSlowToSlice = 1 << 18, kMostJobs = 64;

        const size_t steps = views(first)->steps;
        const auto keeps_step = [&](size_t read, size_t written) {
            const View &part = placement_.views[read], &whole = placement_.views[written];
            const ptrdiff_t start = placement_.origins[read].offset - placement_.origins[written].offset;
            const ptrdiff_t last = start + ptrdiff_t(part.width - 1) * part.stride;
            return part.steps == steps && whole.steps == steps && part.step_stride == whole.step_stride &&
                   std::min(start, last) >= 0 && std::max(start, last) < whole.step_stride;
        };
        size_t end = first;
        while (threads_ > 1 && steps >= kFewestSteps && end < std::min(jobs_.size(), first + kMostJobs)) {
            const Job& job = jobs_[end];
            if (job.repeats != 1 || views(end)->rows != 1 || views(end)->steps != steps ||
                job.layer->reach() == Reach::kAllSteps || job.layer->bytes_per_step() > kSlowToSlice ||
                are_twins(end) || !for_all_readings(first, end, keeps_step)) {
                break;
            }
            ++end;
        }
        return end;
    }

    // Cut where the two threads' shares are most even. A pipeline goes at the pace of the larger.
    std::optional<Run> pipeline_of(Range jobs) const {
        constexpr size_t kWorthAPipeline = 300'000;

        size_t total = 0, before = 0;
        for (size_t job = jobs.begin; job < jobs.end; ++job) {
            total += cost(job).total;
        }
        Run run{Run::kPipeline, jobs, 2};
        size_t slower = total;
        const auto consider = [&](size_t second, bool runs_ahead, size_t first_share) {
            if (const size_t larger = std::max(first_share, total - first_share); larger < slower) {
                slower = larger, run.second = second, run.runs_ahead = runs_ahead;
            }
        };
        for (size_t second = jobs.begin; second < jobs.end; ++second) {
            const Cost own = cost(second);
            consider(second, false, before);
            if (own.ahead > 0 &&
                5 * own.ahead < 3 * own.total) {  // most of a layer is better divided as it does itself
                consider(second, true, before + own.ahead);
            }
            before += own.total;
        }
        const bool pays = 3 * slower < 2 * total && total * views(jobs.begin)->steps >= kWorthAPipeline;
        return pays ? std::optional(run) : std::nullopt;
    }

    const Placement& placement_;
    const std::vector<Job>& jobs_;
    const size_t threads_;
};

}  // namespace

size_t total_cost(const Placement& placement) {
    size_t total = 0;
    for (size_t job = 0; job < placement.jobs.size(); ++job) {
        total += placement.jobs[job].repeats * Scheduler(placement, 1).total_cost(job);
    }
    return total;
}

size_t largest_cost(const Placement& placement) {
    size_t largest = 0;
    for (size_t job = 0; job < placement.jobs.size(); ++job) {
        largest = std::max(largest, Scheduler(placement, 1).total_cost(job));
    }
    return largest;
}

void schedule(const Placement& placement, size_t threads, std::vector<Run>& runs) {
    runs.clear();
    for (size_t first = 0; first < placement.jobs.size(); first = runs.back().jobs.end) {
        runs.push_back(Scheduler(placement, threads).run_from(first));
    }
}

// A room passes to another store once the run that last reads it is over.
size_t allot_memory(const Placement& placement, const std::vector<Run>& runs, std::vector<size_t>& offsets) {
    struct Room {
        size_t size, last_run, offset;
    };
    const auto for_each_temporary = [&](const auto& body) {
        for (size_t run = 0; run < runs.size(); ++run) {
            const size_t end = placement.jobs[runs[run].jobs.end - 1].slots.end;
            for (size_t slot = placement.jobs[runs[run].jobs.begin].slots.begin; slot < end; ++slot) {
                if (const Origin& origin = placement.origins[slot]; placement.store_sizes[origin.store] > 0) {
                    body(run, origin);
                }
            }
        }
    };

    // Each store's entry is first its last run, then its room, and then its offset.
    offsets.assign(placement.store_sizes.size(), 0);
    for_each_temporary([&](size_t run, const Origin& origin) { offsets[origin.store] = run; });
    std::vector<Room> rooms;
    for_each_temporary([&](size_t run, const Origin& origin) {
        if (origin.is_result) {
            auto room = std::find_if(rooms.begin(), rooms.end(), [=](const Room& own) { return own.last_run < run; });
            room = room == rooms.end() ? rooms.insert(room, Room{}) : room;
            *room = {std::max(room->size, placement.store_sizes[origin.store]), offsets[origin.store], 0};
            offsets[origin.store] = room - rooms.begin();
        }
    });
    size_t total = 0;
    for (Room& room : rooms) {
        room.offset = total, total += padded_stride(room.size);
    }
    for (Store store = 0; store < offsets.size(); ++store) {
        offsets[store] = placement.store_sizes[store] > 0 ? rooms[offsets[store]].offset : 0;
    }
    return total;
}

}  // namespace ov_gru::kernel
