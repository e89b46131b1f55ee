cmake_minimum_required(VERSION 3.18)
project(ov_gru_frontend LANGUAGES CXX)

# The openvino wheel ships the headers and the CMake package.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution as d; print(d('openvino').locate_file('openvino/cmake'), end='')"
  OUTPUT_VARIABLE openvino_wheel_cmake)
find_package(OpenVINO REQUIRED COMPONENTS Runtime TensorFlow Threading PATHS "${openvino_wheel_cmake}" NO_DEFAULT_PATH)
find_package(Threads REQUIRED)

option(OV_GRU_OLD_RUNTIME "Run on a C++ runtime as old as that of manylinux_2_28. Needs GCC 14" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)
include_directories(native)

include(native/kernel/kernel.cmake)

add_library(plugin OBJECT
  native/conversion_notes.cpp
  native/direct_calls.cpp
  native/extension.cpp
  native/ops/earlier_versions.cpp
  native/ops/gru_kernel.cpp
  native/ops/registration.cpp
  native/ops/replacements.cpp
  native/ops/standard_ports.cpp
  native/python_host.cpp
  native/stock_translator.cpp
  native/translators/block_lstm.cpp
  native/translators/block_moves.cpp
  native/translators/condition_variables.cpp
  native/translators/cudnn/keras_mask.cpp
  native/translators/cudnn/layout.cpp
  native/translators/cudnn/operands.cpp
  native/translators/cudnn/params.cpp
  native/translators/cudnn/rnn.cpp
  native/translators/cudnn/sequence.cpp
  native/translators/draws.cpp
  native/translators/for_streaming.cpp
  native/translators/full_lengths.cpp
  native/translators/growing_arrays.cpp
  native/translators/gru_block_cell.cpp
  native/translators/loop_starts.cpp
  native/translators/lstm_block_cell.cpp
  native/translators/lstm_step.cpp
  native/translators/remainder.cpp
  native/translators/unsized_variable.cpp
)
if(OV_GRU_OLD_RUNTIME)
  target_sources(plugin PRIVATE native/old_runtime.cpp)
endif()
target_compile_definitions(plugin PRIVATE IMPLEMENT_OPENVINO_EXTENSION_API
  "OV_GRU_TENSORFLOW_FRONTEND=\"$<TARGET_SONAME_FILE_NAME:openvino::frontend::tensorflow>\"")
target_link_libraries(plugin PUBLIC kernel openvino::runtime openvino::threading Threads::Threads ${CMAKE_DL_LIBS})

# Each is whole, so that a service needs to copy only one.
function(add_extension_library name target weight_format)
  add_library(${name} MODULE native/target.cpp)
  target_compile_definitions(${name} PRIVATE "OV_GRU_LIBRARY=\"${target} ${weight_format}\"")
  target_link_libraries(${name} PRIVATE plugin)
  # Python and OpenVINO keep pointers into the library after a Core has let go of it.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  target_link_options(${name} PRIVATE LINKER:-z,defs "LINKER:--version-script=${PROJECT_SOURCE_DIR}/native/exports.map")
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/../../openvino/libs")
  install(TARGETS ${name} LIBRARY DESTINATION ov_gru_frontend/lib)
endfunction()

add_extension_library(ov_gru_frontend standard f32)
add_extension_library(ov_gru_frontend_f16 standard f16)
add_extension_library(ov_gru_kernel kernel f32)
foreach(weight_format f16 bf16 int8)
  add_extension_library(ov_gru_kernel_${weight_format} kernel ${weight_format})
endforeach()

file(WRITE "${PROJECT_BINARY_DIR}/openvino_version.txt" "${OpenVINO_VERSION}\n")
install(FILES "${PROJECT_BINARY_DIR}/openvino_version.txt" DESTINATION ov_gru_frontend/lib)
