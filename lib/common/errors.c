/* SPDX-License-Identifier: BSD-3-Clause */
/* Failures in words. */
#include "errors.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
	int code;
	const char *text;
} meanings[] = {
	{0, "success"},
	{EINVAL, "the descriptor is invalid"},
	{EMSGSIZE, "too long, or in too many fragments"},
	{EFAULT, "a buffer lies outside its memory region"},
	{EPERM, "refused, because it could harm a kernel node"},
	{ENETUNREACH, "the NID is not on our network, and no router is given"},
	{ENETDOWN, "our link or device is down"},
	{EHOSTUNREACH, "the peer is unreachable, or nobody listens at its NID"},
	{ECONNREFUSED, "the peer refused the connection"},
	{ECONNRESET, "the connection broke"},
	{ECONNABORTED, "the application closed the connection"},
	{EPROTO, "the peer broke the protocol"},
	{ESTALE, "the peer restarted"},
	{ETIMEDOUT, "a deadline passed"},
	{ENODATA, "nothing matched at the peer"},
	{EREMOTEIO, "the peer failed its half of the transfer"},
	{ENOBUFS, "a configured limit was reached"},
	{ENOMEM, "out of memory"},
	{ESHUTDOWN, "the port is stopping"},
};

const char *
o2_strerror(int status)
{
	for (size_t i = 0; i < sizeof(meanings) / sizeof(meanings[0]); i++)
		if (-meanings[i].code == status)
			return meanings[i].text;
	/* For a known code, strerror() returns a constant string. */
	return status < 0 && status >= -EHWPOISON ? strerror(-status) : "unknown error";
}

void
error_write(struct o2_error *error, int code, const char *format, ...)
{
	va_list args;

	if (error == NULL)
		return;
	error->code = code;
	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
}
