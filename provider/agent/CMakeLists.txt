add_executable(uroce_agent clients.c loop.c main.c requests.c senders.c slots.c udp.c)
target_link_libraries(uroce_agent PRIVATE uroce_protocol)
set_target_properties(uroce_agent PROPERTIES OUTPUT_NAME uroce-agent
	RUNTIME_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})
