uroce_unit_test(protocol_test SOURCES message_test.c settings_test.c LIBRARIES uroce_protocol)
