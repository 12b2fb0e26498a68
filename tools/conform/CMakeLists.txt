add_library(uroce_script STATIC script/parse.c script/step.c script/vocabulary.c)
target_include_directories(uroce_script PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(uroce_script PUBLIC uroce_common uroce_wire)

# It needs only libibverbs, so that it can be copied to the device's machine.
add_executable(uroce_conform_driver driver/main.c driver/objects.c driver/work.c)
target_link_libraries(uroce_conform_driver PRIVATE uroce_script PkgConfig::IBVERBS)
target_link_options(uroce_conform_driver PRIVATE LINKER:--as-needed)
set_target_properties(uroce_conform_driver PROPERTIES OUTPUT_NAME uroce-conform-driver
	RUNTIME_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})

# `uroce` loads it on demand.
add_library(uroce_conform MODULE cable.c catalog.c conform.c packets.c player.c remote.c)
target_link_libraries(uroce_conform PRIVATE uroce_script uroce_report ${CMAKE_DL_LIBS})
set_target_properties(uroce_conform PROPERTIES OUTPUT_NAME uroce-conform
	LIBRARY_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})
add_dependencies(uroce_conform uroce_conform_driver)

file(MAKE_DIRECTORY ${UROCE_LIB_DIR})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/scripts ${UROCE_LIB_DIR}/conform SYMBOLIC)
