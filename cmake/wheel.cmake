# Has the wheel carry its shared libraries. It comes after every other install rule, since it edits what they install.
find_program(PATCHELF patchelf)
require(PATCHELF patchelf)
# The command holds dagre, which is built with these two inside it.
set(embedded_files ${DAGRE} /usr/share/nodejs/graphlib/package.json /usr/share/nodejs/lodash/package.json)
install(CODE "set(patchelf [[${PATCHELF}]])\nset(embedded_files ${embedded_files})")
install(SCRIPT cmake/bundle.cmake)
