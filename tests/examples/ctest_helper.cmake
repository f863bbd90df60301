# Uses examples/ctest as its maintainer would. SCRATCH has a space in its name.
cmake_minimum_required(VERSION 3.22)

function(expect outcome pattern)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE code OUTPUT_VARIABLE text ERROR_VARIABLE text)
  set(found FAIL)
  if(code EQUAL 0)
    set(found PASS)
  endif()
  if(NOT found STREQUAL outcome OR NOT text MATCHES "${pattern}")
    message(FATAL_ERROR "expected ${outcome} and '${pattern}' from ${ARGN}, but got:\n${text}")
  endif()
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
set(golden "${SCRATCH}/golden.json")
configure_file("${ROOT}/fixtures/goldens/moe-mix.json" "${golden}" COPYONLY)
set(ctest ${CMAKE_CTEST_COMMAND} --test-dir "${SCRATCH}" --output-on-failure)
expect(PASS "" ${CMAKE_COMMAND} -S "${ROOT}/examples/ctest" -B "${SCRATCH}" -G "${GENERATOR}"
  "-DASSAY_VERIFY=${VERIFY}" "-DGOLDEN=${golden}")

# It is another model's golden, and the default build leaves it so.
expect(PASS "" ${CMAKE_COMMAND} --build "${SCRATCH}")
expect(FAIL "not the model that the golden was recorded from" ${ctest} -R "^golden$")
expect(PASS "<failure message=\"tensor blk" ${CMAKE_COMMAND} -E cat "${SCRATCH}/golden.xml")

expect(PASS "" ${CMAKE_COMMAND} --build "${SCRATCH}" --target record-golden)
expect(PASS "" ${CMAKE_COMMAND} -E compare_files "${golden}"
  "${ROOT}/fixtures/goldens/moe-hybrid.json")
expect(PASS "100% tests passed.* out of 4" ${ctest})
expect(PASS "cpu=0-3,cpu=4-5, batch 127" ${CMAKE_COMMAND} -E cat "${SCRATCH}/golden.xml")
