file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(uroce_agent_core STATIC ${sources})
target_include_directories(uroce_agent_core PUBLIC ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(uroce_agent_core PUBLIC uroce_faults uroce_common uroce_cm uroce_link)

add_executable(uroce_agent main.c)
target_link_libraries(uroce_agent PRIVATE uroce_agent_core)
set_target_properties(uroce_agent PROPERTIES OUTPUT_NAME uroce-agent
	RUNTIME_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})
