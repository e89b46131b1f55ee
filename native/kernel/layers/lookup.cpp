// A row of a table for each id. A negative id counts from the end, and one outside the table is an error.

#if !defined(OV_GRU_LANES)

#include "kernel/statement.hpp"

namespace ov_gru::kernel {
namespace {

class Lookup : public Layer {
public:
    explicit Lookup(Statement& statement)
        : table_(statement.matrix("T", 1, statement.units("ids"), statement.units())),
          y_(statement.gives("y", statement.shape_with(table_.depth))) {
        require(statement.source_count() == 1 && statement.width() == 1, "one source of width 1");
    }

    Cost cost(const View*) const override { return {2 * table_.depth}; }
    size_t threads_used(const View*, size_t) const override { return 1; }

    void run(const Task& task) const override {
        const View &ids = task.x.views[0], y = task.at_steps(y_);
        const float count = table_.units;
        Position position{};
        for (size_t index = 0; y.data && index < positions_of(y); ++index, position = after(position, y)) {
            const float id = *at(ids, position);
            if (!(id >= -count && id < count)) {
                std::ostringstream text;
                text.precision(10), text << "ids from 0 to " << table_.units - 1 << " for an embedding, got " << id;
                require(false, text.str());
            }
            const size_t row = ptrdiff_t(id) + (id <= -1 ? table_.units : 0);
            std::copy_n(rows_->data() + row * y.width, y.width, at(y, position));
        }
    }

private:
    void pack(const Pools& pools) override { rows_ = plain_rows(table_, pools); }

    const Matrix table_;
    const Slot y_;
    std::shared_ptr<const Buffer> rows_;
};

}  // namespace

std::unique_ptr<Layer> read_lookup(Statement& statement) {
    return std::make_unique<Lookup>(statement);
}

}  // namespace ov_gru::kernel

#endif
