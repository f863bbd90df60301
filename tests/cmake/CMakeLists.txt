# Further arguments set the environment of the stand-in tools.
function(architecture_test name request expected)
  add_test(NAME CudaArchitectures.${name}
    COMMAND ${CMAKE_COMMAND} -E env ${ARGN}
            ${CMAKE_COMMAND} "-DREQUEST=${request}" -P ${CMAKE_CURRENT_SOURCE_DIR}/resolve.cmake)
  set_tests_properties(CudaArchitectures.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

architecture_test(Release release "\\[75 80 86 89 90a 100 120 120-virtual\\]")
architecture_test(ReleaseOnArm release "\\[75 80 86 87 89 90a 100 110 120 121 121-virtual\\]"
  FAKE_HOST=aarch64)
architecture_test(ReleaseWithAnOlderToolkit release "\\[75 80 86 89 90a 90-virtual\\]" FAKE_CUDA=12.0)
architecture_test(MachineCodeAndPtx 86
  "\\[arch=compute_86,code=sm_86 arch=compute_86,code=compute_86\\]")
architecture_test(OneKindEach "75-virtual, 90A-real"
  "\\[arch=compute_75,code=compute_75 arch=compute_90a,code=sm_90a\\]")
architecture_test(Native native "\\[90a 86\\]" "FAKE_GPUS=9.0 9.0 8.6")
architecture_test(NativeWithoutAGpu native "Error.*needs a GPU")
architecture_test(Unknown 91 "Error.*Unknown CUDA architecture '91'")
architecture_test(BeforeTuring 70 "Error.*Unknown CUDA architecture '70'" FAKE_CUDA=12.0)
architecture_test(ToolkitTooOld release "Error.*needs 12.0" FAKE_CUDA=11.8)
