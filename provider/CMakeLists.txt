add_subdirectory(protocol)
add_subdirectory(agent)
add_subdirectory(preload)
add_subdirectory(verbs)
