add_library(fake_libibverbs SHARED fake_library.c)
set_target_properties(fake_libibverbs PROPERTIES OUTPUT_NAME ibverbs SOVERSION 1
	VERSION 1.99.77.0 C_VISIBILITY_PRESET default)
target_include_directories(fake_libibverbs PUBLIC ${IBVERBS_INCLUDE_DIRS})

uroce_unit_test(abi_test
	SOURCES abi_test.c ../../provider/verbs/abi.c ../../provider/verbs/abi_layout.c
	LIBRARIES fake_libibverbs uroce_common ${CMAKE_DL_LIBS})
