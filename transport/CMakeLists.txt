add_library(uroce_wire STATIC wire/frame.c wire/icrc.c wire/opcode.c wire/packet.c)
target_link_libraries(uroce_wire PRIVATE PkgConfig::ISAL)

add_library(uroce_observe STATIC observe/cause.c observe/counters.c)
target_link_libraries(uroce_observe PUBLIC uroce_wire)
