cmake_minimum_required(VERSION 3.20)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_LIST_DIR}/arm-none-eabi.cmake)
project(haltere_example C)

include(../haltere.cmake)

foreach(program balance checks)
  add_executable(${program} ${program}.c startup.c)
  haltere_add_policy(${program} pendulum ${CMAKE_CURRENT_LIST_DIR}/../../../models/pendulum/policy.onnx)
  target_link_libraries(${program} haltere m)
  target_compile_options(${program} PRIVATE -std=c11 -O2 -Wall -Wextra -Wpedantic -Werror)
  # For QEMU's mps2-an386, with printf through semihosting.
  target_link_options(${program} PRIVATE --specs=rdimon.specs LINKER:--section-start=.vectors=0 -u vectors)
endforeach()
