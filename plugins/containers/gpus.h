/* Which of this host's GPUs a container is to get. */
#pragma once

#include "util/strlist.h"

struct container_gpus {
    bool has_nvidia, has_amd;
    bool are_expected; /* the rank has been given some, so it must fail rather than lack them */
    struct strlist nvidia_uuids; /* of those that the job may use; empty if it may use all */
    struct strlist drm_files;    /* those in /dev/dri that the job may use */
};

/* `env` is the rank's. */
struct container_gpus container_gpus_find(const struct strlist *env);
void container_gpus_clear(struct container_gpus *gpus);

/* NVIDIA's container toolkit describes the GPUs in CDI files, and has a program that adds the
 * driver to an image. A runtime that lacks its part refuses to start when asked for GPUs. */
bool container_gpus_have_cdi_file(void);
bool container_gpus_have_toolkit_program(const struct strlist *env);
