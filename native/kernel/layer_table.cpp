// The kinds of layer, by the names that programs give them.

#include "kernel/statement.hpp"

namespace ov_gru::kernel {

using Read = std::unique_ptr<Layer>(Statement&);

Read read_dense, read_gru, read_join, read_lookup, read_lstm, read_map, read_normalise, read_range, read_reduce,
    read_rnn, read_scan, read_whole;

std::unique_ptr<Layer> read_layer(Statement& statement) {
    return meaning_of<Read*>("layer", statement.kind(),
                             {
                                 {"dense", read_dense},
                                 {"gru", read_gru},
                                 {"join", read_join},
                                 {"lookup", read_lookup},
                                 {"lstm", read_lstm},
                                 {"map", read_map},
                                 {"normalise", read_normalise},
                                 {"range", read_range},
                                 {"reduce", read_reduce},
                                 {"rnn", read_rnn},
                                 {"scan", read_scan},
                                 {"whole", read_whole},
                             })(statement);
}

}  // namespace ov_gru::kernel
