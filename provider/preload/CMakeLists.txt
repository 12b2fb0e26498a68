# It is loaded into every program, and so can bring no sanitizer's runtime with it.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
	get_directory_property(options ${property})
	list(FILTER options EXCLUDE REGEX "sanitize")
	set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

set(versions ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
add_library(uroce_preload MODULE calls.c files.c next.c paths.c uverbs.c)
# With either macro, libc's headers rename or define the functions that we define.
target_compile_options(uroce_preload PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS
	-fno-delete-null-pointer-checks)
target_link_options(uroce_preload PRIVATE LINKER:-z,now LINKER:-z,defs
	LINKER:--version-script=${versions})
set_target_properties(uroce_preload PROPERTIES OUTPUT_NAME uroce-preload
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR} LINK_DEPENDS ${versions})
