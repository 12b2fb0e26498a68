/* What the tree that the command writes and the preload that serves it must agree on. */
#pragma once

/* Names the tree. It is libibverbs' own variable. */
#define TREE_VARIABLE "SYSFS_PATH"
/* A directory of the tree with nothing in it. */
#define TREE_EMPTY_DIRECTORY "empty"

#define UVERBS_NAME "uverbs0"
/* A character device that anyone may open, that has no ioctl, and on which every write fails. */
#define UVERBS_STAND_IN "/dev/full"
#define UVERBS_STAND_IN_NUMBER "1:7"
