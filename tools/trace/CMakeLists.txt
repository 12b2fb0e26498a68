# The subcommands that need libpcap or libibverbs. `uroce` loads them on demand, so that
# `uroce run` starts quickly.
file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(uroce_trace MODULE ${sources})
target_link_libraries(uroce_trace PRIVATE uroce_pcap uroce_protocol)
set_target_properties(uroce_trace PROPERTIES OUTPUT_NAME uroce-trace
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})
