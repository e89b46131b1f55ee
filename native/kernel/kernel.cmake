# The kernel's engine, which knows nothing of OpenVINO but its threads.

option(OV_GRU_EMULATE_AVX512 "Build the AVX-512 path from AVX2 instructions, to test it on any x86-64 machine" OFF)

add_library(kernel STATIC
  native/kernel/network.cpp
  native/kernel/packing.cpp
  native/kernel/processor.cpp
  native/kernel/program.cpp
  native/kernel/recurrence.cpp
  native/kernel/schedule.cpp
)
target_compile_definitions(kernel PRIVATE OV_GRU_EMULATE_AVX512=$<BOOL:${OV_GRU_EMULATE_AVX512}>)
target_link_libraries(kernel PRIVATE openvino::runtime openvino::threading)

# One more copy of the vector code. The remaining arguments are compiler options.
function(add_instruction_set name lanes)
  add_library(vectors_${name} OBJECT native/kernel/instruction_set.cpp)
  target_compile_options(vectors_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_compile_definitions(vectors_${name} PRIVATE OV_GRU_INSTRUCTION_SET=${name} OV_GRU_LANES=${lanes})
  target_link_libraries(kernel PRIVATE vectors_${name})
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
