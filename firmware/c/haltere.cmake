# Include this file to get the `haltere` library target and `haltere_add_policy`.

set(HALTERE_RUST_TARGET thumbv7em-none-eabihf CACHE STRING "The Rust target of your core")
set(HALTERE_TARGET_DIR ${CMAKE_BINARY_DIR}/cargo CACHE PATH "Where cargo builds")
find_program(HALTERE_PROGRAM haltere HINTS ${CMAKE_CURRENT_LIST_DIR}/../../target/release REQUIRED)

set(haltere_library ${HALTERE_TARGET_DIR}/${HALTERE_RUST_TARGET}/release/libhaltere.a)
add_custom_target(haltere_cargo
  COMMAND cargo build --quiet --release --manifest-path ${CMAKE_CURRENT_LIST_DIR}/Cargo.toml
          --target ${HALTERE_RUST_TARGET} --target-dir ${HALTERE_TARGET_DIR}
  BYPRODUCTS ${haltere_library}
  VERBATIM)
add_library(haltere STATIC IMPORTED GLOBAL)
set_target_properties(haltere PROPERTIES
  IMPORTED_LOCATION ${haltere_library}
  INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR}/include
  INTERFACE_LINK_OPTIONS "LINKER:--gc-sections;LINKER:-z,noexecstack")
add_dependencies(haltere haltere_cargo)

# Compiles an ONNX file to NAME.h for TARGET to include. Further arguments go to `haltere compile`.
function(haltere_add_policy target name onnx)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}-policies)
  file(MAKE_DIRECTORY ${folder})
  # An edited spec or calibration file must compile it again, as an edited policy does.
  set(inputs ${onnx})
  foreach(option spec calibrate)
    if("${ARGN}" MATCHES "--${option}[=;]([^;]+)")
      get_filename_component(path "${CMAKE_MATCH_1}" ABSOLUTE BASE_DIR ${CMAKE_CURRENT_BINARY_DIR})
      list(APPEND inputs "${path}")
    endif()
  endforeach()
  add_custom_command(OUTPUT ${folder}/${name}.h
    COMMAND ${HALTERE_PROGRAM} compile ${onnx} -o ${folder}/${name}.h ${ARGN}
    DEPENDS ${inputs} ${HALTERE_PROGRAM}
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${name}.h)
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
