# The page of a report, as one file with the mark @REPORT@ where the report's JSON goes. PAGE is its path.
find_file(DAGRE dagre.min.js PATHS /usr/share/nodejs/dagre/dist DOC "The graph layout library for the page")
require(DAGRE "the JavaScript library dagre")

function(make_page output)
  set(scripts page/layers.js page/scopes.js page/drawing.js page/controls.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/frame.html ${scripts} ${DAGRE})
  file(READ page/frame.html page)
  file(READ ${DAGRE} layout)
  string(APPEND page "<script id=\"report\" type=\"application/json\">@REPORT@</script>\n<script>\n"
         "/* dagre and graphlib, (c) Chris Pettitt; lodash, (c) OpenJS Foundation. MIT licence. */\n"
         "${layout}\n</script>\n<script>\n\"use strict\";\n")
  foreach(script ${scripts})
    file(READ ${script} text)
    string(APPEND page "${text}")
  endforeach()
  file(WRITE ${output}.new "${page}</script>\n")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
endfunction()

set(PAGE ${PROJECT_BINARY_DIR}/generated/page.html)
make_page(${PAGE})
