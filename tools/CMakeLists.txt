add_subdirectory(uroce)
add_subdirectory(report)
add_subdirectory(capture)
add_subdirectory(conform)
