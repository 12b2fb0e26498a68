add_executable(uroce_agent clients.c last_ack.c loop.c main.c requests.c senders.c slots.c udp.c
	inspect/answers.c inspect/cm_trace.c inspect/programs.c inspect/sysfs.c
	rdmacm/bind.c rdmacm/channel.c rdmacm/command.c rdmacm/connection.c rdmacm/early.c
	rdmacm/events.c rdmacm/faults.c rdmacm/id.c rdmacm/incoming.c rdmacm/ip_header.c rdmacm/multicast.c
	rdmacm/options.c rdmacm/ports.c rdmacm/qp1.c rdmacm/qp_attributes.c rdmacm/query.c
	rdmacm/rdmacm.c rdmacm/recorder.c rdmacm/resolve.c
	rdmacm/explain_calls.c rdmacm/explain_events.c rdmacm/reasons.c)
target_include_directories(uroce_agent PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(uroce_agent PRIVATE uroce_faults uroce_protocol uroce_cm uroce_link)
set_target_properties(uroce_agent PROPERTIES OUTPUT_NAME uroce-agent
	RUNTIME_OUTPUT_DIRECTORY ${UROCE_LIB_DIR})
