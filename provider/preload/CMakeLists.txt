# It is loaded into every program, and so can bring no sanitizer's runtime with it.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
	get_directory_property(options ${property})
	list(FILTER options EXCLUDE REGEX "sanitize")
	set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

set(versions ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
file(GLOB sources CONFIGURE_DEPENDS *.c)
# For the same reason it compiles the common code by itself.
add_library(uroce_preload MODULE ${sources} ${common_sources})
target_include_directories(uroce_preload PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(uroce_preload PRIVATE Threads::Threads)
# With either macro, libc's headers rename or define the functions that we define.
target_compile_options(uroce_preload PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS
	-fno-delete-null-pointer-checks -ffunction-sections)
target_link_options(uroce_preload PRIVATE LINKER:-z,now LINKER:-z,defs LINKER:--gc-sections
	LINKER:--version-script=${versions})
set_target_properties(uroce_preload PROPERTIES OUTPUT_NAME uroce-preload
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR} LINK_DEPENDS ${versions})
