// The libraries differ in nothing else.

#pragma once

namespace ov_gru {

// kPluginLoaded, and the notes for the target and the weight format that this library converts to.
extern const unsigned library_notes;

}  // namespace ov_gru
