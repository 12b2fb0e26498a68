set(UROCE_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH
	"The folder with captures/ and baselines/; checks that need them skip without it")

add_library(test_suite STATIC support/suite.c)
target_link_libraries(test_suite PUBLIC PkgConfig::CUNIT)

# A CUnit program that needs no device: uroce_unit_test(NAME SOURCES ... LIBRARIES ...)
function(uroce_unit_test name)
	cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
	add_executable(${name} ${arg_SOURCES})
	target_link_libraries(${name} PRIVATE test_suite ${arg_LIBRARIES})
	add_test(NAME ${name} COMMAND ${name})
	set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 300
		ENVIRONMENT UROCE_SHARED_DIR=${UROCE_SHARED_DIR})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
	get_filename_component(folder ${folder} DIRECTORY)
	add_subdirectory(${folder})
endforeach()
