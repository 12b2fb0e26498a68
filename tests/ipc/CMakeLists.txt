uroce_unit_test(message_test SOURCES message_test.c LIBRARIES uroce_common)
