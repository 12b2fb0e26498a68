cmake_minimum_required(VERSION 3.18)
project(uroce VERSION 0.1.0 DESCRIPTION "A RoCEv2 NIC in user space" LANGUAGES C)

option(UROCE_WERROR "Treat warnings as errors" OFF)
option(UROCE_TESTS "Build the tests, if CUnit is there" ON)
set(UROCE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE UROCE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
	-Wvla -Wundef -Wno-unused-parameter -Wno-missing-field-initializers)
if(UROCE_WERROR)
	add_compile_options(-Werror)
endif()
if(UROCE_SANITIZE)
	add_compile_options(-fsanitize=${UROCE_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer)
	add_link_options(-fsanitize=${UROCE_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

# The build tree has the shape of an installation, so bin/uroce finds its parts in either.
set(UROCE_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(UROCE_LIB_DIR ${PROJECT_BINARY_DIR}/lib/uroce)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing)

add_subdirectory(transport)
add_subdirectory(provider)
add_subdirectory(tools)
add_subdirectory(packaging)

if(UROCE_TESTS)
	pkg_check_modules(CUNIT IMPORTED_TARGET cunit)
	if(CUNIT_FOUND)
		enable_testing()
		add_subdirectory(tests)
	else()
		message(WARNING "CUnit is missing, so the tests are not built")
	endif()
endif()
