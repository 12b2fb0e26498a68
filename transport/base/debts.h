/* A debt is an answer that waits its turn. A QP's bit is its number modulo this. */
#pragma once

#define DEBT_BITS 1024
