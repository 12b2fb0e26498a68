uroce_unit_test(script_test SOURCES script_test.c LIBRARIES uroce_script)
