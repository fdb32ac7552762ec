# Finding what the build needs from the system. A failure gives the command that installs it.

# require(CONDITION WHAT) stops unless the variable CONDITION is true.
function(require condition what)
  if(${condition})
    return()
  endif()
  set(groups build)
  if(FLEXOR_PYTHON)
    list(APPEND groups wheel)
  endif()
  if(FLEXOR_TESTS)
    list(APPEND groups test)
  endif()
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/install-packages.sh --list ${groups} OUTPUT_VARIABLE packages
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE "\n" " " packages "${packages}")
  message(FATAL_ERROR "Flexor needs ${what}, which was not found. On Debian or Ubuntu, this installs all that it needs:\n"
                      "  sudo apt-get install ${packages}\n")
endfunction()

# require_modules(NAME MODULE...) makes the target PkgConfig::NAME and the list NAME_LDFLAGS.
macro(require_modules name)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
  if(NOT ${name}_FOUND)
    foreach(module ${ARGN})
      pkg_check_modules(${module} QUIET ${module})
      require(${module}_FOUND "the library ${module}")
    endforeach()
  endif()
endmacro()

# require_headers(TARGET HEADER...) is for libraries that are not linked: they are opened on demand, or are all header.
function(require_headers target)
  foreach(header ${ARGN})
    string(MAKE_C_IDENTIFIER FOLDER_OF_${header} folder)
    find_path(${folder} ${header})
    require(${folder} "the header ${header}")
    target_include_directories(${target} SYSTEM PRIVATE ${${folder}})
  endforeach()
endfunction()
