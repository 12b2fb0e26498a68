uroce_unit_test(batching_test
	SOURCES batching_test.c ${PROJECT_SOURCE_DIR}/provider/verbs/batching.c)
