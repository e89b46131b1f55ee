# Builds the service, and installs it with all that it needs to run. docs/deploying.md shows the commands.
cmake_minimum_required(VERSION 3.18)
project(gru_service LANGUAGES CXX)

find_package(OpenVINO REQUIRED COMPONENTS Runtime)
if(NOT EXISTS "${OV_GRU_LIBRARY}")
  message(FATAL_ERROR "Set OV_GRU_LIBRARY to what `ov-gru path --target kernel` prints")
endif()

add_executable(service main.cpp)
target_link_libraries(service PRIVATE openvino::runtime)
set_target_properties(service PROPERTIES INSTALL_RPATH "$ORIGIN")

# OpenVINO looks for its devices and frontends beside its main library. Its wheel has TBB there too.
get_target_property(runtime openvino::runtime LOCATION)
get_filename_component(folder "${runtime}" DIRECTORY)
set(needed libopenvino.so* libopenvino_ir_frontend.so* libopenvino_*_cpu_plugin.so libtbb* libhwloc*)
list(TRANSFORM needed PREPEND "${folder}/")
file(GLOB libraries ${needed})

install(TARGETS service DESTINATION .)
install(FILES ${libraries} "${OV_GRU_LIBRARY}" DESTINATION .)
