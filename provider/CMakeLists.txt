# What the provider, the preload, the agent and the command all use.
file(GLOB common_sources CONFIGURE_DEPENDS os/*.c text/*.c host/*.c ipc/*.c)
add_library(uroce_common STATIC ${common_sources})
target_include_directories(uroce_common PUBLIC ${IBVERBS_INCLUDE_DIRS})

add_subdirectory(faults)
add_subdirectory(agent)
add_subdirectory(preload)
add_subdirectory(verbs)
