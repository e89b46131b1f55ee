// What the library saw during the current thread's conversion, for the Python hook to read afterwards.
//
// Loading the library says nothing about any one conversion, since Core::add_extension loads it too. A translator
// runs only in a conversion that has the plugin, and on that conversion's thread.

#pragma once

#include <openvino/frontend/tensorflow/node_context.hpp>
#include <string>

namespace ov_gru {

// Bit flags, mirrored by Note in hook.py.
enum Note : unsigned {
    kPluginLoaded = 1,
    kStateWritten = 2,
};

// OpenVINO's own translator for `op_type`, which also leaves `note` when it runs.
ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed noting(const std::string& op_type, Note note);

// OpenVINO's own translator for AssignVariableOp, which drops the write. Where a recurrence computes the new value
// from the old, as in a stateful Keras layer, it also leaves kStateWritten and a marker: a node outside the model that
// consumes both values, by which Python finds them afterwards.
ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed noting_state();

// Returns this thread's notes and clears them. Markers are made and kept only until a call without `keep_markers`.
unsigned take_notes(bool keep_markers);

}  // namespace ov_gru
