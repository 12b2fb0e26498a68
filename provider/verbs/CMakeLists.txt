file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(uroce_provider MODULE ${sources})
target_link_libraries(uroce_provider PRIVATE uroce_engine uroce_faults uroce_link uroce_protocol
	Threads::Threads ${CMAKE_DL_LIBS})
# Its thread and its signal handler outlive any dlclose.
target_link_options(uroce_provider PRIVATE LINKER:-z,nodelete)
set_target_properties(uroce_provider PROPERTIES OUTPUT_NAME uroce-rdmav34
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})

# libibverbs adds its private ABI's number to the name that it loads. One file serves them all,
# and the numbers that are yet to come.
file(MAKE_DIRECTORY ${UROCE_LIB_DIR})
foreach(abi RANGE 57 99)
	set(link ${UROCE_LIB_DIR}/liburoce-rdmav${abi}.so)
	file(CREATE_LINK liburoce-rdmav34.so ${link} SYMBOLIC)
	install(FILES ${link} DESTINATION lib/uroce)
endforeach()
