// What code from GCC 14 calls, and the C++ runtime of manylinux_2_28 lacks. Only tools/wheel builds it in.
//
// A static runtime will not do, as streams and exceptions pass between the plugin and OpenVINO. If other symbols come
// into use, tools/wheel fails, and `objdump -T` shows them with a version above GLIBCXX_3.4.24.

#include <cxxabi.h>

#include <exception>
#include <new>
#include <sstream>
#include <string>

template std::ostringstream::basic_ostringstream();
template std::stringstream::basic_stringstream();
template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

namespace std {

void __throw_bad_array_new_length() {
    throw bad_array_new_length();
}

// <iostream> refers to it, to demand a runtime that sets up the standard streams unasked. An old one must be asked.
void ios_base_library_init() {}
const ios_base::Init standard_streams;

}  // namespace std

extern "C" void __cxa_call_terminate(void* exception) noexcept {
    abi::__cxa_begin_catch(exception);
    std::terminate();
}
