/*
 * CUnit without the boilerplate. TEST(name) { ... } registers itself; a test program takes the
 * names of the tests to run, or runs them all.
 */
#pragma once

#include <CUnit/CUnit.h>
#include <stdbool.h>
#include <stdint.h>

#define TEST(name) \
	static void name(void); \
	__attribute__((constructor)) static void register_##name(void) \
	{ \
		suite_add(#name, name); \
	} \
	static void name(void)

/* Each ends the test if it fails. CHECK_EQUAL prints both values. */
#define CHECK(condition) ((condition) ? suite_pass() : suite_fail(__FILE__, __LINE__, #condition))
#define CHECK_EQUAL(seen, expected) \
	suite_check_equal(__FILE__, __LINE__, #seen, (int64_t)(seen), (int64_t)(expected))

void suite_add(const char *name, void (*test)(void));
void suite_pass(void);
_Noreturn void suite_fail(const char *file, int line, const char *text);
void suite_check_equal(const char *file, int line, const char *text, int64_t seen,
		       int64_t expected);

/* Ends this test only. Unless another fails, the program's status is CTest's for a skip. */
_Noreturn void suite_skip(const char *reason);

/* Returns $UROCE_SHARED_DIR if it holds `name`. If not, skips in the one way that CI allows. */
const char *suite_need_shared(const char *name);
