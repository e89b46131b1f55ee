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
};

// OpenVINO's own translator for `op_type`, which also leaves `note` when it runs.
ov::frontend::tensorflow::CreatorFunctionNamedAndIndexed noting(const std::string& op_type, Note note);

// Returns this thread's notes and clears them.
unsigned take_notes();

}  // namespace ov_gru
