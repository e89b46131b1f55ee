// A program's layers at the sizes of one call: where in which store each finds its values.

#pragma once

#include <array>
#include <vector>

#include "kernel/program.hpp"

namespace ov_gru::kernel {

// A store is the memory of a value that is its own base, and has that value's number.
using Store = ValueId;

// Those before the three of a View. A layer runs once for each place along them.
constexpr size_t kOuterAxes = kMostAxes - 3;

// Where the View of a slot starts.
struct Origin {
    Store store;
    ptrdiff_t offset;
    std::array<ptrdiff_t, kOuterAxes> outer_strides;
    bool is_result;
    bool has_data;  // it has elements, and something reads them
};

// A line that has to run.
struct Job {
    size_t line;
    const Layer* layer;
    Range slots;  // in the placement's views and origins
    std::array<size_t, kOuterAxes> outer_sizes;
    size_t repeats;  // their product
};

class Placement {
public:
    // Throws std::invalid_argument if a view would leave its base.
    void place(const Program& program, const std::vector<int64_t>& sizes);

    std::vector<Job> jobs;
    std::vector<View> views;  // without data
    std::vector<Origin> origins;
    std::vector<size_t> store_sizes;  // 0 unless it lives only during the call

private:
    struct Layout {
        Store store;
        ptrdiff_t offset;
        std::array<size_t, kMostAxes> sizes;  // filled up with ones in front
        std::array<ptrdiff_t, kMostAxes> strides;
        size_t count;

        bool is_in_order() const;
    };

    void lay_out(const Program& program, ValueId id, const std::vector<int64_t>& sizes);
    bool spares_the_copy(const Line& line);
    void add_job(const Line& line, size_t index);

    struct Use {
        Store home;  // itself, or the output that it is made in
        bool is_output, is_temporary, is_read;
    };

    std::vector<Layout> layouts_;  // by value
    std::vector<Use> uses_;        // by store
};

}  // namespace ov_gru::kernel
