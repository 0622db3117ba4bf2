#include "util/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/exit_code.h"

static void *or_die(void *memory)
{
    if (!memory) {
        fputs("dlaunch: out of memory\n", stderr);
        _exit(EXIT_INTERNAL);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return or_die(calloc(count ? count : 1, size));
}

void *xreallocarray(void *array, size_t count, size_t size)
{
    return or_die(reallocarray(array, count ? count : 1, size));
}

void *xmemdup(const void *data, size_t size)
{
    return memcpy(or_die(malloc(size)), data, size);
}

char *xstrdup(const char *text)
{
    return or_die(strdup(text));
}

char *xstrdup_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

void replace_text(char **field, const char *text)
{
    char *copy = xstrdup_or_null(text);
    free(*field);
    *field = copy;
}

char *xstrndup(const char *text, size_t length)
{
    return or_die(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return or_die(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (!array || (count & (count - 1)) == 0)
        array = xreallocarray(array, count ? count * 2 : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void free_on_return(void *pointer)
{
    free(*(void **)pointer);
}

void close_on_return(int *fd)
{
    int reason = errno; /* of the failure that the caller may be returning */
    if (*fd >= 0)
        close(take_fd(fd));
    errno = reason;
}

int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
