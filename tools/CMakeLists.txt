add_subdirectory(uroce)
