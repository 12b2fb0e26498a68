#include "pcap/check/rules.h"

#define RULE_ROW(enumerator, name, class, text) [RULE_##enumerator] = { name, CLASS_##class, text },
const struct rule_info rules[RULE_COUNT] = { RULES(RULE_ROW) };

const char *const finding_class_names[CLASS_COUNT] = {
	[CLASS_VIOLATION] = "violation",
	[CLASS_TROUBLE] = "trouble",
	[CLASS_UNCHECKED] = "unchecked",
};
