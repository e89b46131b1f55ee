// Preloaded in front of the OpenCL loader, to make PoCL's device one that OpenVINO takes and gets right results from.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstring>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* size_out) {
    static const auto ask = reinterpret_cast<decltype(&clGetDeviceInfo)>(dlsym(RTLD_NEXT, "clGetDeviceInfo"));
    const auto status = ask(device, name, size, value, size_out);
    if (status != CL_SUCCESS || !value) {
        return status;
    }
    if (name == CL_DEVICE_TYPE) {
        *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
    }
    // PoCL gets OpenVINO's sub-group kernels wrong, such as that of a product with one row. NVIDIA offers none either.
    if (name == CL_DEVICE_EXTENSIONS) {
        while (char* word = std::strstr(static_cast<char*>(value), "subgroup")) {
            *word = '_';
        }
    }
    return status;
}
