uroce_unit_test(batching_test SOURCES batching_test.c LIBRARIES uroce_driver)
