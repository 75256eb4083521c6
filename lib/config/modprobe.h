/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the options of the modules lnet and ko2iblnd from a file of /etc/modprobe.d. */
#ifndef O2_CONFIG_MODPROBE_H
#define O2_CONFIG_MODPROBE_H

#include "reading.h"

/* Whether text starts with one of modprobe's commands. */
bool modprobe_recognises(const char *text);

int modprobe_apply(struct reading *reading);

#endif /* O2_CONFIG_MODPROBE_H */
