add_library(uroce_protocol STATIC agent_client.c agent_name.c agent_spawn.c complaint.c ledger.c
	message.c private_file.c
	port.c route_wording.c routing.c settings.c socket_options.c inquiry.c port_counters.c record.c)
