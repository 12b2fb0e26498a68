add_executable(uroce device.c env.c flags.c help.c main.c network.c private_dir.c run.c sysfs.c
	tree.c completion.c manual.c)
target_link_libraries(uroce PRIVATE uroce_protocol)
set_target_properties(uroce PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${UROCE_BIN_DIR})
add_dependencies(uroce uroce_agent uroce_preload)
