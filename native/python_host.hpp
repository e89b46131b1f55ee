// The bridge from `ovc --extension` to the Python half of the plugin.

#pragma once

namespace ov_gru {

// If the process runs Python, has it install ov_gru_frontend.hook. Otherwise does nothing.
//
// No C++ extension point sees a finished Loop: registering a DecoderTransformationExtension, even an empty one,
// breaks every model with a loop or a variable.
void install_python_hook();

}  // namespace ov_gru
