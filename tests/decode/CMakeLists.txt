foreach(name decode tshark)
	add_test(NAME decode.${name}
		COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
	set_tests_properties(decode.${name} PROPERTIES LABELS command SKIP_RETURN_CODE 77 TIMEOUT 300
		ENVIRONMENT "UROCE=$<TARGET_FILE:uroce>;UROCE_SHARED_DIR=${UROCE_SHARED_DIR}")
endforeach()
