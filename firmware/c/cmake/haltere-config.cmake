# For find_package(haltere), or include(). It gives the targets `haltere` and `haltere::haltere`, on
# Linux `haltere::shared` too, and `haltere_add_policy`.

if(TARGET haltere)
  return()
endif()

add_library(haltere STATIC IMPORTED GLOBAL)
set_target_properties(haltere PROPERTIES
  IMPORTED_LOCATION ${CMAKE_CURRENT_LIST_DIR}/libhaltere.a
  INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR}
  INTERFACE_LINK_OPTIONS "LINKER:--gc-sections")
add_library(haltere::haltere ALIAS haltere)

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/libhaltere.so)
  set_target_properties(haltere PROPERTIES INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  add_library(haltere::shared SHARED IMPORTED GLOBAL)
  set_target_properties(haltere::shared PROPERTIES
    IMPORTED_LOCATION ${CMAKE_CURRENT_LIST_DIR}/libhaltere.so
    INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR})
endif()

# Compiles an ONNX file to NAME.h for TARGET to include. Further arguments go to `haltere compile`.
function(haltere_add_policy target name onnx)
  find_program(HALTERE_PROGRAM haltere REQUIRED)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}-policies)
  file(MAKE_DIRECTORY ${folder})
  # An edited spec or calibration file must compile it again, as an edited policy does.
  if(NOT IS_ABSOLUTE ${onnx} AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${onnx})
    set(onnx ${CMAKE_CURRENT_SOURCE_DIR}/${onnx})
  endif()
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
