/* What the tree that the command writes and the preload that serves it must agree on. */
#pragma once

/* Names the tree. It is libibverbs' own variable. */
#define TREE_VARIABLE "SYSFS_PATH"
/* A directory of the tree with nothing in it. */
#define TREE_EMPTY_DIRECTORY "empty"

#define UVERBS_NAME "uverbs0"
#define RDMA_CM_NAME "rdma_cm"

/* A character device that anyone may open, that has no ioctl, and on which every write fails. */
#define STAND_IN "/dev/full"
#define STAND_IN_MAJOR 1
#define STAND_IN_MINOR 7
