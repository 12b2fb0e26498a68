uroce_unit_test(wire_codec SOURCES codec_test.c LIBRARIES uroce_wire)

pkg_check_modules(PCAP IMPORTED_TARGET libpcap)
if(PCAP_FOUND)
	uroce_unit_test(wire_captures SOURCES captures_test.c LIBRARIES uroce_wire PkgConfig::PCAP)
else()
	add_test(NAME wire_captures COMMAND sh -c "echo 'SKIPPED: libpcap is missing'; exit 77")
	set_tests_properties(wire_captures PROPERTIES LABELS unit SKIP_RETURN_CODE 77)
endif()
