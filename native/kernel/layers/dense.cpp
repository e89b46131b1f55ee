// A dense layer and its activation.

#include "kernel/layers/dense.hpp"

#if defined(OV_GRU_LANES)

#include "kernel/projection.hpp"

namespace ov_gru::kernel {
namespace {

// The row has room for whole vectors.
void softmax(float* row, size_t width) {
    float largest = row[0], total = 0;
    for (size_t unit = 1; unit < width; ++unit) {
        largest = row[unit] > largest ? row[unit] : largest;
    }
    for (size_t unit = 0; unit < width; unit += kLanes) {
        const Vector x = load(row + unit) - largest;
        store(row + unit, x < -kSaturated ? Vector{} : exp_plus(x, 0));
    }
    for (size_t unit = 0; unit < width; ++unit) {
        total += row[unit];
    }
    for (size_t unit = 0; unit < width; unit += kLanes) {
        store(row + unit, load(row + unit) / total);
    }
}

}  // namespace

template <>
void run_vectors<DenseJob, kLanes>(const DenseJob& dense, Range range) {
    const size_t stride = dense.y.step_stride, steps = dense.y.steps;
    Position positions[kMaxRows], next{range.begin / steps, range.begin % steps};
    for (size_t first = range.begin, count; first < range.end; first += count) {
        count = next_tile(range.end - first, kMaxRows);
        for (size_t row = 0; row < count; ++row) {
            positions[row] = next;
            next = next.step + 1 < steps ? Position{next.row, next.step + 1} : Position{next.row + 1, 0};
        }
        float* y = dense.y.data + first * stride;
        project(dense.x, positions, count, dense.weights, stride / kLanes, y);
        with_function(dense.activation, [=](auto f) {
            for (size_t offset = 0; offset < count * stride; offset += kLanes) {
                store(y + offset, f(load(y + offset)));
            }
        });
        for (size_t row = 0; dense.softmax && row < count; ++row) {
            softmax(y + row * stride, dense.y.width);
        }
    }
}

}  // namespace ov_gru::kernel

#else

#include "kernel/statement.hpp"
#include "kernel/threads.hpp"

namespace ov_gru::kernel {
namespace {

class Dense : public Layer {
public:
    explicit Dense(Statement& statement)
        : matrix_(statement.matrix("W", 1, statement.units(), statement.width())),
          biases_(statement.tensor("B", matrix_.units)),
          softmax_(statement.says("f", "softmax")),
          activation_(softmax_ ? Activation::kLinear : statement.activation("f")),
          y_(statement.gives("y", matrix_.units, true)) {}

    Cost cost() const override { return {projection_cost(matrix_) + matrix_.units}; }
    Reach reach() const override { return Reach::kOwnStep; }

    void pack(const Pools& pools, const InstructionSet& instruction_set) override {
        instruction_set_ = &instruction_set;
        weights_ = PackedMatrix(matrix_, {biases_.in(pools)}, pools, instruction_set);
    }

    void run(const Task& task) const override {
        const DenseJob job{task.x, weights_.columns(), task.at_steps(y_), activation_, softmax_};
        const size_t positions = task.batch * job.y.steps;
        const size_t shares = std::min(threads_for(positions * cost().total, task.threads), positions);
        in_parallel(shares, [&](size_t index) { instruction_set_->run(job, share(positions, index, shares)); });
    }

private:
    const Matrix matrix_;
    const Tensor biases_;
    const bool softmax_;
    const Activation activation_;
    const ValueId y_;
    const InstructionSet* instruction_set_ = nullptr;
    PackedMatrix weights_;
};

}  // namespace

std::unique_ptr<Layer> read_dense(Statement& statement) {
    return std::make_unique<Dense>(statement);
}

}  // namespace ov_gru::kernel

#endif
