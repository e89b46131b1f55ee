// What the library saw during the current thread's conversion, for the Python hook to read afterwards.
//
// The hook sees every conversion in the process, but must change only those that were given the library. Only those
// run its translators, each on its own thread.

#pragma once

#include <openvino/frontend/tensorflow/node_context.hpp>

namespace ov_gru {

enum Note : unsigned { kTranslated = 1, kWriteDropped = 2 };  // bit flags

// `translate`, which also leaves kTranslated when it runs.
ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed noting(
    ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed translate);

// OpenVINO's own translator for this write to a variable, which also leaves kWriteDropped where it drops the write.
ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed noting_write(const std::string& op_type);

// Whether Python waits for this thread's conversion, and so will safeguard the model.
bool is_watched();

}  // namespace ov_gru

// Returns this thread's notes and clears them. The thread is watched until a call without `watching`.
extern "C" [[gnu::visibility("default")]] unsigned ov_gru_take_notes(bool watching);
