uroce_unit_test(batching_test SOURCES batching_test.c LIBRARIES uroce_driver)
uroce_unit_test(driver_decisions SOURCES rig.c holding_test.c receiving_test.c waiting_test.c
	LIBRARIES uroce_driver uroce_simulated)
