// A variable whose shape the graph does not declare, such as the buffer of every tf.contrib.cudnn_rnn layer.
//
// OpenVINO reads a variable from the checkpoint only by a full shape, and shows the stored one to nobody. So the
// reading waits until a consumer can say what size it expects.

#pragma once

#include "translators/common.hpp"
#include "translators/unavailable.hpp"

namespace ov_gru {

class UnsizedVariable : public Unavailable {
public:
    OPENVINO_OP("UnsizedVariable", "ov_gru", Unavailable);

    UnsizedVariable(const NodeContext& node, ov::frontend::tensorflow::CreatorFunction read);

    // The variable that `value` passes on or casts, if there is one.
    static std::shared_ptr<UnsizedVariable> behind(Value value);

    // Whether the checkpoint holds exactly `size` values. If so, this node will fold into a vector of them.
    // Only a translator may ask: the checkpoint is closed afterwards.
    bool holds(int64_t size);

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override;
    bool constant_fold(ov::OutputVector& outputs, const ov::OutputVector& inputs) override;

private:
    std::function<Value(int64_t size)> read_;
    std::shared_ptr<ov::op::v0::Constant> values_;
};

}  // namespace ov_gru
