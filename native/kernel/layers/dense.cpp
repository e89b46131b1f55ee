// A dense layer and its activation. Over views that overlap it is a convolution.

#include "kernel/layers/dense.hpp"

#if defined(OV_GRU_LANES)

#include "kernel/projection.hpp"

namespace ov_gru::kernel {

template <>
void run_vectors<DenseJob, kLanes>(const DenseJob& dense, Range range) {
    const View& y = dense.y;
    const size_t columns = dense.columns.end - dense.columns.begin, skipped = dense.columns.begin * kLanes;
    const size_t width = y.width - skipped < columns * kLanes ? y.width - skipped : columns * kLanes;
    Position positions[kMaxRows], next = position_in(y, range.begin);
    for (size_t first = range.begin, count; first < range.end; first += count) {
        count = next_tile(range.end - first, kMaxRows);
        for (size_t row = 0; row < count; ++row) {
            positions[row] = next, next = after(next, y);
        }
        float *results = y.data + first * y.width + skipped, *sums = dense.sums ? dense.sums : results;
        project(dense.x, positions, count, columns_from(dense.weights, dense.columns.begin), columns, sums,
                dense.is_awaited);
        for (size_t row = 0; dense.plus.data && row < count; ++row) {
            const float* plus = at(dense.plus, positions[row]) + skipped;
            for (size_t unit = 0; unit < width; unit += kLanes) {
                float* sum = sums + row * columns * kLanes + unit;
                store(sum, load(sum) + load_first(plus + unit, width - unit));
            }
        }
        if (sums == results && dense.activation == Activation::kLinear) {
            continue;
        }
        with_function(dense.activation, [=](auto f) {
            for (size_t row = 0; row < count; ++row) {
                for (size_t unit = 0; unit < width; unit += kLanes) {
                    store_first(results + row * y.width + unit, f(load(sums + row * columns * kLanes + unit)),
                                width - unit);
                }
            }
        });
    }
}

}  // namespace ov_gru::kernel

#else

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Dense : public Layer {
public:
    explicit Dense(Statement& statement)
        : matrix_(statement.matrix("W", 1, statement.units(), statement.width())),
          biases_(statement.tensor("B", matrix_.units)),
          activation_(statement.activation("f")),
          plus_(statement.operand("plus", statement.shape_with(matrix_.units))),
          y_(statement.gives("y", statement.shape_with(matrix_.units))),
          factors_(statement.is_in_body() ? Use::kUnboundedState : Use::kInputs) {}

    Cost cost(const View* views) const override {
        return {projection_cost(matrix_, positions_of(*views)) + matrix_.units};
    }

    // With few positions each thread takes some of the columns, so that it reads only those weights.
    void run(const Task& task) const override {
        const View y = task.at_steps(y_);
        const size_t lanes = instruction_set_->lanes, columns = divide_up(y.width, lanes), positions = positions_of(y);
        const size_t threads = y.data ? threads_used(task.views, task.threads) : 0;
        const bool by_columns = positions < kMaxRows && columns > positions;
        const size_t shares = std::min(threads, by_columns ? columns : positions);
        const bool in_place = y.width % lanes == 0 && (shares == 1 || !by_columns);
        const size_t room = in_place ? 0 : padded_stride(std::min(positions, kMaxRows) * columns * lanes);
        float* sums = in_place ? nullptr : task.scratch<Buffer>().reserve(shares * room);
        in_parallel(shares, [&](size_t index) {
            const auto own = [=](size_t total, bool is_shared) {
                return is_shared ? share(total, index, shares) : Range{0, total};
            };
            const DenseJob job{task.x,
                               weights_.columns(),
                               y,
                               own(columns, by_columns),
                               activation_,
                               sums + index * room,
                               task.at_steps(plus_),
                               positions_of(*task.views) == 1};
            instruction_set_->run(job, own(positions, !by_columns));
        });
    }

private:
    void pack(const Pools& pools) override {
        weights_ = PackedMatrix(matrix_, {biases_.in(pools), 0, SIZE_MAX, factors_}, pools, *instruction_set_);
    }

    const Matrix matrix_;
    const Tensor biases_;
    const Activation activation_;
    const std::optional<Slot> plus_;
    const Slot y_;
    const Use::Factors factors_;
    PackedMatrix weights_;
};

}  // namespace

std::unique_ptr<Layer> read_dense(Statement& statement) {
    return std::make_unique<Dense>(statement);
}

}  // namespace ov_gru::kernel

#endif
