add_test(NAME Examples.TheCTestHelperPassesFailsAndRecords
  COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" "-DVERIFY=$<TARGET_FILE:gguf-verify>"
          "-DGENERATOR=${CMAKE_GENERATOR}" "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/a project"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/ctest_helper.cmake)
