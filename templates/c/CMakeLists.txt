cmake_minimum_required(VERSION 3.20)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_LIST_DIR}/cmake/arm-none-eabi.cmake)
project(@NAME@ C)

include(cmake/haltere.cmake)

add_executable(firmware src/main.c src/robot.c src/board.c src/startup.c)
target_link_libraries(firmware haltere m)
target_compile_options(firmware PRIVATE -std=c11 -O2 -Wall -Wextra -Wpedantic)
# YOURS: your chip's linker script.
target_link_options(firmware PRIVATE --specs=rdimon.specs LINKER:--section-start=.vectors=0 -u vectors)

add_custom_target(run
  COMMAND qemu-system-arm -machine mps2-an386 -display none -monitor none -semihosting -serial pty
          -icount shift=3,sleep=on -kernel $<TARGET_FILE:firmware>
  USES_TERMINAL)
