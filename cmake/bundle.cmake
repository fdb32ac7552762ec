# An install script. It copies the libraries that the package links or opens into flexor/lib, and into flexor/licenses
# their notices and those of what is linked in. Each copy has a soname of its own, so that it neither replaces another in
# the process nor is replaced. src/base/on_demand.c tries that name first, and finds it by the run path.
cmake_minimum_required(VERSION 3.20)
set(package ${CMAKE_INSTALL_PREFIX}/flexor)

function(patch)
  execute_process(COMMAND ${patchelf} ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(private_name library result)
  cmake_path(GET library FILENAME soname)
  string(REGEX REPLACE "^lib" libflexor- soname ${soname})
  set(${result} ${soname} PARENT_SCOPE)
endfunction()

# Sets `owners` to the Debian packages that hold these files. dpkg knows some of /usr/lib as /lib.
function(find_owners)
  list(TRANSFORM ARGN REPLACE "^(/usr)?/" */ OUTPUT_VARIABLE patterns)
  execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE lines RESULT_VARIABLE failed)
  if(failed)
    message(WARNING "dpkg does not know every bundled file, so the wheel lacks licence notices. Do not pass it on.")
  endif()
  string(REGEX MATCHALL "[^\n]+" lines "${lines}")
  list(TRANSFORM lines REPLACE ":.*" "")
  set(owners ${lines} PARENT_SCOPE)
endfunction()

function(copy_notice notice name)
  configure_file(${notice} ${package}/licenses/${name} COPYONLY)
  # Debian's notices refer to common licences by path. The GPL is named only for its packaging and build scripts.
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/(Apache-2\\.0|BSD|CC0-1\\.0)" common "${text}")
  file(COPY ${common} DESTINATION ${package}/licenses)
endfunction()

set(binaries ${package}/flexor ${package}/_native.abi3.so ${package}/lib/libflexor.so.0
             ${package}/compat/libtensorflow.so.2)
# One that is opened may also be linked by another, and the search for that would find the system's.
list(TRANSFORM on_demand REPLACE "^.*/" "" OUTPUT_VARIABLE opened)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binaries} ${on_demand} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|flexor)\\.so" ${opened})

list(APPEND libraries ${on_demand})

foreach(library ${libraries})
  private_name(${library} name)
  cmake_path(GET library FILENAME soname)
  list(APPEND renames --replace-needed ${soname} ${name})
  configure_file(${library} ${package}/lib/${name} COPYONLY NO_SOURCE_PERMISSIONS)
  patch(--set-soname ${name} ${package}/lib/${name})
  list(APPEND binaries ${package}/lib/${name})
endforeach()

foreach(binary ${binaries})
  cmake_path(GET binary PARENT_PATH folder)
  file(RELATIVE_PATH to_libraries ${folder} ${package}/lib)
  patch(${renames} ${binary})
  patch(--set-rpath $ORIGIN/${to_libraries} ${binary})
endforeach()
# A compiler may add a folder of its own to the run path.
patch(--set-rpath $ORIGIN ${package}/compat/libtensorflow_framework.so.2)

# scripts/build-dependencies.sh keeps the notices of what it builds.
foreach(file ${libraries} ${embedded_files})
  cmake_path(IS_PREFIX built ${file} is_built)
  if(NOT built OR NOT is_built)
    list(APPEND system_files ${file})
  endif()
endforeach()
find_owners(${system_files})
foreach(owner ${owners})
  copy_notice(/usr/share/doc/${owner}/copyright ${owner}.txt)
endforeach()
if(built)
  file(GLOB names RELATIVE ${built}/licenses ${built}/licenses/*)
  foreach(name ${names})
    copy_notice(${built}/licenses/${name} ${name})
  endforeach()
endif()
