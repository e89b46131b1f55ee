# The kernel's engine, which knows nothing of OpenVINO but its threads.

option(OV_GRU_EMULATE_AVX512 "Build the AVX-512 and VNNI paths from AVX2 instructions, to test them anywhere" OFF)

file(GLOB engine CONFIGURE_DEPENDS native/kernel/*.cpp)
file(GLOB layers CONFIGURE_DEPENDS native/kernel/layers/*.cpp)
add_library(kernel STATIC ${engine} ${layers})
target_compile_definitions(kernel PRIVATE OV_GRU_EMULATE=$<BOOL:${OV_GRU_EMULATE_AVX512}>)
target_link_libraries(kernel PRIVATE openvino::runtime openvino::threading)

# One more copy of some of the vector code. processor.cpp lists the same. BEYOND_AVX2 has the options that an emulated
# build goes without.
function(add_instruction_set name lanes)
  cmake_parse_arguments(PARSE_ARGV 2 "" "" "" "LAYERS;ENCODINGS;OPTIONS;BEYOND_AVX2")
  if(OV_GRU_EMULATE_AVX512)
    set(_BEYOND_AVX2 -Wno-psabi)
  endif()
  list(TRANSFORM _ENCODINGS REPLACE ".+" "native/kernel/encodings/\\0.cpp")
  add_library(vectors_${name} OBJECT ${_LAYERS} ${_ENCODINGS})
  # See `fused` in vectors.hpp.
  target_compile_options(vectors_${name} PRIVATE -ffp-contract=off -fno-math-errno ${_OPTIONS} ${_BEYOND_AVX2})
  target_compile_definitions(vectors_${name} PRIVATE OV_GRU_INSTRUCTION_SET=${name} OV_GRU_LANES=${lanes})
  target_link_libraries(kernel PRIVATE vectors_${name})
endfunction()

add_instruction_set(portable 4 LAYERS ${layers} ENCODINGS f32) # SSE2 on x86-64, NEON on aarch64
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mprfchw)
  set(avx512 -mavx512f -mavx512bw -mavx512vl)
  set(base LAYERS ${layers} ENCODINGS f32 f16 int8_words)
  set(vnni ENCODINGS int8_words int8_bytes)
  add_instruction_set(avx2 8 ${base} OPTIONS ${avx2})
  add_instruction_set(avx2_vnni 8 ${vnni} OPTIONS ${avx2} BEYOND_AVX2 -mavxvnni)
  add_instruction_set(avx512 16 ${base} OPTIONS ${avx2} BEYOND_AVX2 ${avx512})
  add_instruction_set(avx512_vnni 16 ${vnni} OPTIONS ${avx2} BEYOND_AVX2 ${avx512} -mavx512vnni)
  add_instruction_set(avx512_bf16 16 ENCODINGS bf16 OPTIONS ${avx2} BEYOND_AVX2 ${avx512} -mavx512bf16)
endif()
