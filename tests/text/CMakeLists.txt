uroce_unit_test(text_parse_test SOURCES parse_test.c LIBRARIES uroce_common)
uroce_unit_test(text_json_test SOURCES json_test.c LIBRARIES uroce_common)
uroce_unit_test(text_record_test SOURCES record_test.c LIBRARIES uroce_common)
uroce_unit_test(text_repeats_test SOURCES repeats_test.c LIBRARIES uroce_common)
