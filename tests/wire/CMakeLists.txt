uroce_unit_test(wire_codec SOURCES codec_test.c LIBRARIES uroce_wire)
pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
uroce_unit_test(wire_captures SOURCES captures_test.c LIBRARIES uroce_wire PkgConfig::PCAP)
