# Include this file, after project(), to get the `haltere` library target and `haltere_add_policy`. It
# chooses the library from the compiler's own flags. You may copy it into your project.

set(HALTERE_PARTS all CACHE STRING "dense, quantised or all: the policies that the library can run")
find_program(HALTERE_PROGRAM haltere HINTS ${CMAKE_CURRENT_LIST_DIR}/../../target/release REQUIRED)

# Sets `result` to the options of `haltere library` that suit this directory's compiler and flags.
function(haltere_choose_library result)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  else()
    set(language CXX)
  endif()
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_${language}_FLAGS} ${CMAKE_${language}_FLAGS_${type}}")
  get_directory_property(options COMPILE_OPTIONS)
  list(FILTER options INCLUDE REGEX "^-m")
  if(CMAKE_${language}_COMPILER_TARGET)
    list(APPEND flags --target=${CMAKE_${language}_COMPILER_TARGET})
  endif()
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/haltere-probe.c "")
  execute_process(
    COMMAND ${CMAKE_${language}_COMPILER} ${flags} ${options} -dM -E ${CMAKE_CURRENT_BINARY_DIR}/haltere-probe.c
    OUTPUT_VARIABLE macros ERROR_QUIET)

  if(macros MATCHES "__linux__" AND macros MATCHES "__aarch64__")
    set(chosen --cpu aarch64-linux)
  elseif(macros MATCHES "__linux__" AND macros MATCHES "__x86_64__")
    set(chosen --cpu x86_64-linux)
  elseif(macros MATCHES "__riscv_xlen 32" AND macros MATCHES "__riscv_float_abi_soft")
    set(chosen --cpu rv32imc)
  elseif(NOT macros MATCHES "__ARM_ARCH_PROFILE (77|'M')")
    message(FATAL_ERROR "haltere has no library for this compiler and its flags. "
      "Put -mcpu and -mfloat-abi in CMAKE_${language}_FLAGS, or use `haltere library` yourself.")
  elseif(NOT macros MATCHES "__ARM_FEATURE_DSP")
    if(macros MATCHES "__ARM_FP ")
      message(WARNING "Without the DSP extension, haltere uses no FPU, and f32 is many times slower.")
    endif()
    set(chosen --cpu cortex-m0plus)
  elseif(NOT macros MATCHES "__ARM_FP ")
    set(chosen --cpu cortex-m4 --float-abi soft)
  elseif(macros MATCHES "__ARM_ARCH 7")
    set(chosen --cpu cortex-m4)
  else()
    set(chosen --cpu cortex-m33)
  endif()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

haltere_choose_library(haltere_options)
execute_process(
  COMMAND ${HALTERE_PROGRAM} library ${haltere_options} --parts ${HALTERE_PARTS}
          -o ${CMAKE_CURRENT_BINARY_DIR}/haltere-library
  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${HALTERE_PROGRAM})
include(${CMAKE_CURRENT_BINARY_DIR}/haltere-library/haltere-config.cmake)
