# Adds the GRUKernel operation to the extension library.

option(OV_GRU_EMULATE_AVX512 "Build the AVX-512 path from AVX2 instructions, to test it on any x86-64 machine" OFF)

# One more copy of the vector code. The remaining arguments are compiler options.
function(add_instruction_set name lanes)
  add_library(step_${name} OBJECT native/kernel/step.cpp)
  target_compile_features(step_${name} PRIVATE cxx_std_17)
  target_compile_options(step_${name} PRIVATE -Wall -Wextra -ffp-contract=fast ${ARGN})
  target_compile_definitions(step_${name} PRIVATE OV_GRU_INSTRUCTION_SET=${name} OV_GRU_LANES=${lanes})
  target_include_directories(step_${name} PRIVATE native)
  set_target_properties(step_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(ov_gru_frontend PRIVATE step_${name})
endfunction()

add_instruction_set(portable 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 8 -mavx2 -mfma -mprfchw)
  if(OV_GRU_EMULATE_AVX512)
    add_instruction_set(avx512 16 -mavx2 -mfma -Wno-psabi)
  else()
    add_instruction_set(avx512 16 -mavx512f -mfma -mprfchw)
  endif()
endif()

target_sources(ov_gru_frontend PRIVATE
  native/kernel/gru_kernel.cpp
  native/kernel/processor.cpp
  native/kernel/recurrence.cpp
)
set_source_files_properties(native/kernel/processor.cpp PROPERTIES
  COMPILE_DEFINITIONS OV_GRU_EMULATE_AVX512=$<BOOL:${OV_GRU_EMULATE_AVX512}>)
target_link_libraries(ov_gru_frontend PRIVATE openvino::threading)
