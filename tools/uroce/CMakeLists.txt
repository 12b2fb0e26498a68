add_executable(uroce completion.c device.c env.c flags.c help.c main.c manual.c network.c
	private_dir.c run.c supervisor.c sysfs.c trace.c tree.c)
target_link_libraries(uroce PRIVATE uroce_protocol ${CMAKE_DL_LIBS})
set_target_properties(uroce PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${UROCE_BIN_DIR})
add_dependencies(uroce uroce_agent uroce_preload uroce_trace)
