add_library(uroce_pcap STATIC
	read/copies.c read/passed_over.c read/records.c
	read/file.c read/link_layer.c read/rdma_frame.c read/reader.c
	flow/cut.c flow/flows.c flow/losses.c flow/sequence.c
	messages/messages.c messages/transfers.c
	check/checker.c check/cm_rules.c check/packet_rules.c check/request_rules.c
	check/response_rules.c check/retry_rules.c check/rules.c)
target_link_libraries(uroce_pcap PUBLIC uroce_wire PRIVATE PkgConfig::ARCHIVE PkgConfig::ISAL
	PkgConfig::ZLIB)

add_library(uroce_replay STATIC
	replay/compare.c replay/replay.c replay/requester.c replay/responder.c replay/side.c
	replay/stream.c)
target_link_libraries(uroce_replay PUBLIC uroce_pcap uroce_engine)
