// The kinds of layer, by the names that programs give them.

#include "kernel/statement.hpp"

namespace ov_gru::kernel {

using Read = std::unique_ptr<Layer>(Statement&);

Read read_blank, read_dense, read_gru, read_lstm, read_rnn;

std::unique_ptr<Layer> read_layer(Statement& statement) {
    return meaning_of<Read*>("layer", statement.kind(),
                             {
                                 {"blank", read_blank},
                                 {"dense", read_dense},
                                 {"gru", read_gru},
                                 {"lstm", read_lstm},
                                 {"rnn", read_rnn},
                             })(statement);
}

}  // namespace ov_gru::kernel
