#pragma once

/* One line for the user: the cause and the cure. */
struct complaint {
	char text[512];
};

/* Words the complaint, with invisible characters as their codes, and returns `error`. */
__attribute__((format(printf, 3, 4))) int complain(struct complaint *complaint, int error,
						   const char *format, ...);

/* Appends to it. What does not fit is cut off. */
__attribute__((format(printf, 2, 3))) void complaint_add(struct complaint *complaint,
							 const char *format, ...);
