# Position-independent archives of the libraries that the engine links. With all of them, libtensorflow.so.2 is one file.
# The system's shared library stands in for any that is missing.
set(FLEXOR_ARCHIVES ${PROJECT_SOURCE_DIR}/build/archives CACHE PATH "Where scripts/make-archives.sh builds, or empty")

if(FLEXOR_ARCHIVES AND NOT CMAKE_CROSSCOMPILING)
  if(SKBUILD AND NOT EXISTS ${FLEXOR_ARCHIVES}) # pip does not run the Makefile
    execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/make-archives.sh ${FLEXOR_ARCHIVES})
  endif()
  set(archives farmhash jpeg kissfft-float png16 protobuf-c re2 sleef snappy utf8proc z)
  list(TRANSFORM archives REPLACE ".+" "${FLEXOR_ARCHIVES}/lib/lib\\0.a")
  file(GLOB archives CONFIGURE_DEPENDS ${archives})
endif()
