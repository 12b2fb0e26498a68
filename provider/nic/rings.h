/*
 * Each NIC has an io_uring to itself. Closing one would interrupt the program's threads that used
 * it, so a NIC that stops leaves its ring for the next. All calls need the process' lock.
 */
#pragma once

#include "provider/host/settings.h"
#include "provider/text/complaint.h"
#include "transport/link/io.h"

/* Gives a ring, or plain sockets. Returns 0 or a negative errno. */
int rings_take(enum io_choice choice, struct io **io, struct complaint *complaint);

/* It takes NULL too. */
void rings_give_back(const struct io *io);

/* With every NIC's lock. If `fd` is a ring's, gives the ring another number and returns true. */
bool rings_vacate(int fd);

/* In a forked child, whose NICs will send nothing. */
void rings_close_all(void);
