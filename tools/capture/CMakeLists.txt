# decode, check and replay. `uroce` loads them on demand, so that `uroce run` does not wait for
# libarchive.
file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(uroce_capture MODULE ${sources})
target_link_libraries(uroce_capture PRIVATE uroce_replay uroce_pcap uroce_report)
set_target_properties(uroce_capture PROPERTIES OUTPUT_NAME uroce-capture
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})

# decode's page is made of these files. Those of a kind are joined, and embedded as a string.
set(page_css page.css)
set(page_html page.html)
set(page_js text.js capture.js list.js ladder.js operations.js plots.js verdict.js search.js
	address.js main.js)
set(embedded "")
foreach(kind css html js)
	string(APPEND embedded "const unsigned char page_${kind}[] = { ")
	foreach(name IN LISTS page_${kind})
		set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS decode/page/${name})
		file(READ decode/page/${name} bytes HEX)
		string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
		string(APPEND embedded "${bytes}")
	endforeach()
	string(APPEND embedded " 0 };\n")
endforeach()
file(GENERATE OUTPUT page_files.c CONTENT "${embedded}")
target_sources(uroce_capture PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_files.c)
