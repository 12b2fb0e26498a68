# It is loaded into every program, and so can bring no sanitizer's runtime with it.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
	get_directory_property(options ${property})
	list(FILTER options EXCLUDE REGEX "sanitize")
	set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

set(versions ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
add_library(uroce_preload MODULE calls.c channels.c counters.c explanations.c files.c lookout.c memory_calls.c memory_heaps.c signals.c
	next.c
	paths.c rdma_cm.c uverbs.c)
target_sources(uroce_preload PRIVATE closing.c guest.c hidden.c printer.c ../protocol/own_thread.c)
# For the same reason it compiles the protocol by itself.
get_target_property(protocol uroce_protocol SOURCES)
list(TRANSFORM protocol PREPEND ${PROJECT_SOURCE_DIR}/provider/protocol/)
target_sources(uroce_preload PRIVATE ${protocol})
target_link_libraries(uroce_preload PRIVATE Threads::Threads)
# With either macro, libc's headers rename or define the functions that we define.
target_compile_options(uroce_preload PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS
	-fno-delete-null-pointer-checks -ffunction-sections)
target_link_options(uroce_preload PRIVATE LINKER:-z,now LINKER:-z,defs LINKER:--gc-sections
	LINKER:--version-script=${versions})
set_target_properties(uroce_preload PROPERTIES OUTPUT_NAME uroce-preload
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR} LINK_DEPENDS ${versions})
