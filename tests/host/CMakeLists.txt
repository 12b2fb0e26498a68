uroce_unit_test(settings_test SOURCES settings_test.c LIBRARIES uroce_common)
