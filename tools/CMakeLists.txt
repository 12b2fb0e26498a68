add_subdirectory(uroce)
add_subdirectory(trace)
