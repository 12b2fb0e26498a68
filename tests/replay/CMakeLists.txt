uroce_unit_test(replay_reference SOURCES reference_test.c outcome.c
	LIBRARIES uroce_replay test_trace)
uroce_unit_test(replay_hardware SOURCES hardware_test.c outcome.c
	LIBRARIES uroce_replay test_trace)
