uroce_unit_test(fault_rule_test SOURCES rule_test.c LIBRARIES uroce_faults)
uroce_unit_test(fault_queue_test SOURCES queue_test.c LIBRARIES uroce_link)
uroce_unit_test(fault_tries_test SOURCES tries_test.c LIBRARIES uroce_faults)
