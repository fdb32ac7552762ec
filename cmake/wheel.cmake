# Has the wheel carry its shared libraries. It comes after every other install rule, since it edits what they install.
find_program(PATCHELF patchelf)
require(PATCHELF patchelf)
# The command holds dagre, which is built with these two inside it.
set(embedded_files ${DAGRE} /usr/share/nodejs/graphlib/package.json /usr/share/nodejs/lodash/package.json)
list(APPEND embedded_files ${FOLDER_OF_rapidjson_reader_h}/rapidjson/reader.h ${server_libraries})
# What is opened on demand, but for LAPACK: it is as large as all the others together, and needs libgfortran and
# libquadmath, which are under the GPL and the LGPL.
foreach(soname libgif.so.7 libwebp.so.7 libwebpdemux.so.2 libsentencepiece.so.0)
  find_library(PATH_OF_${soname} ${soname})
  require(PATH_OF_${soname} "the library ${soname}")
  list(APPEND on_demand ${PATH_OF_${soname}})
endforeach()
install(CODE "set(patchelf [[${PATCHELF}]])\nset(embedded_files ${embedded_files})\nset(on_demand ${on_demand})")
install(CODE "set(built [[${FLEXOR_ARCHIVES}]])")
install(SCRIPT cmake/bundle.cmake)
