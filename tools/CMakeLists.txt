add_subdirectory(uroce)
add_subdirectory(trace)
add_subdirectory(conform)
