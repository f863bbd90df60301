# gguf-verify's own objects and libraries, after others that take the place of some of theirs.
function(planted_tool name)
  assay_program(planted-${name} SOURCES ${ARGN} $<TARGET_OBJECTS:gguf-verify>
    DEPS $<TARGET_PROPERTY:gguf-verify,LINK_LIBRARIES>)
  add_dependencies(planted-${name} gguf-verify)
  set_target_properties(planted-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endfunction()

add_library(sound_opener OBJECT "${PROJECT_SOURCE_DIR}/kernels/open_backend.cc")
target_compile_definitions(sound_opener PRIVATE OpenBackend=OpenSoundBackend)
target_link_libraries(sound_opener PRIVATE assay_base)

function(planted_fault name class)
  planted_tool(${name} faults.cc $<TARGET_OBJECTS:sound_opener>)
  target_compile_definitions(planted-${name} PRIVATE ASSAY_FAULT=${class})
  target_compile_options(planted-${name} PRIVATE -O0)
endfunction()

planted_fault(bad_fusion BadFusion)
planted_fault(past_128 WrongPast128)
planted_fault(reordered Reordered)
planted_fault(swapped_table SwappedTable)

# A property of the sources, which comes after the flags that would undo it.
set(attention "${PROJECT_SOURCE_DIR}/kernels/scalar/attention.cc"
              "${PROJECT_SOURCE_DIR}/kernels/scalar/tile.cc")
set_source_files_properties(${attention} PROPERTIES COMPILE_OPTIONS -ffast-math)
planted_tool(fast_math ${attention})

# clang-tidy sees the product's sources through their own libraries.
set_target_properties(sound_opener planted-fast_math PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
