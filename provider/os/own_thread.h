/* A thread of uroce's takes none of the program's signals, and does not keep its process alive. */
#pragma once

#include <pthread.h>

/* Returns 0 or a negative errno. `run` must end with `return own_thread_end();`. */
int own_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
void *own_thread_end(void);
