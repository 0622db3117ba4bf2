#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_at(struct error *error, size_t offset, const char *format, va_list arguments)
{
    char text[sizeof(error->text)];
    vsnprintf(text, sizeof(text) - offset, format, arguments);
    memcpy(error->text + offset, text, strlen(text) + 1);
}

int fail(struct error *error, int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_at(error, 0, format, arguments);
    va_end(arguments);
    error->exit_code = exit_code;
    error->located = false;
    error->system_error = 0;
    return -1;
}

int error_append(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_at(error, strlen(error->text), format, arguments);
    va_end(arguments);
    return -1;
}

char *error_first_line(const struct error *error)
{
    return xstrndup(error->text, strcspn(error->text, "\n"));
}

static const char *opening = "", *topic = "";

void speak_about(const char *wipe, const char *subject)
{
    opening = wipe;
    topic = subject;
}

int error_print(const struct error *error)
{
    const char *prefix = colour_wanted(STDERR_FILENO) ? "\033[1;31mdlaunch:\033[0m " : "dlaunch: ";
    fprintf(stderr, "%s%s%s%s\n", opening, error->located && !*topic ? "" : prefix, topic,
            error->text);
    return error->exit_code;
}

void warn_user(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    const char *label = colour_wanted(STDERR_FILENO) ? "\033[1;33mwarning:\033[0m" : "warning:";
    fprintf(stderr, "%sdlaunch: %s%s %s\n", opening, topic, label, text);
}

void tell_user(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%sdlaunch: %s%s\n", opening, topic, text);
}

bool colour_wanted(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0;
}

const char *plural(long count)
{
    return count == 1 ? "" : "s";
}
