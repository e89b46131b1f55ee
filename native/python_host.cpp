#include "python_host.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <openvino/core/except.hpp>
#include <string>

#include "conversion_notes.hpp"
#include "target.hpp"

namespace ov_gru {
namespace {

// CPython is looked up at run time, so that one library serves every Python version and hosts without one.
template <typename Signature>
Signature* cpython(const char* name) {
    return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

// Runs in a namespace of its own, to leave the host's __main__ as it was.
std::string install_script() {
    const auto address = std::to_string(reinterpret_cast<std::uintptr_t>(&ov_gru_take_notes));
    return R"py(exec("""
try:
    from ov_gru_frontend.hook import install
except Exception as error:
    import sys, traceback
    callers = {frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(sys._getframe())}
    if "openvino.tools.ovc" in callers:  # a Core needs no Python
        raise ImportError(
            f"this Python cannot import the plugin ({error}). Install ov-gru-frontend beside OpenVINO."
        ) from None
else:
    install(take_notes, library)
""", {"take_notes": )py" +
           address + ", 'library': '" + std::string(library) + "'})";
}

}  // namespace

void install_python_hook() {
    const auto is_initialized = cpython<int()>("Py_IsInitialized");
    const auto acquire_gil = cpython<int()>("PyGILState_Ensure");
    const auto release_gil = cpython<void(int)>("PyGILState_Release");
    const auto run = cpython<int(const char*, void*)>("PyRun_SimpleStringFlags");
    if (!is_initialized || !acquire_gil || !release_gil || !run || !is_initialized()) {
        return;
    }
    const auto script = install_script();
    const int gil = acquire_gil();
    const int status = run(script.c_str(), nullptr);  // which prints an exception
    release_gil(gil);
    OPENVINO_ASSERT(status == 0, "ov-gru: the plugin cannot safeguard this conversion, for the reason printed above");
}

}  // namespace ov_gru
