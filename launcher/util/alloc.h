/* Allocation that cannot fail, and variables that release what they hold when their scope ends. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* These end the process with EXIT_INTERNAL when memory runs out. The caller frees the result. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) __attribute__((returns_nonnull));

/* `NEW(loop, .fd = fd)` allocates a struct loop with those fields, and zeros in the rest. */
#define NEW(noun, ...) ((struct noun *)xmemdup(&(struct noun){__VA_ARGS__}, sizeof(struct noun)))
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));

/* A copy of `text`, or NULL for NULL. */
char *xstrdup_or_null(const char *text);

/* Frees what `*field` holds, and puts a copy of `text` there. Either may be NULL. */
void replace_text(char **field, const char *text);

/* Makes room for a zeroed element after the first `count`, in an array that only this has grown. */
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Adds a zeroed element to `array`, counts it, and yields a pointer to it. */
#define ARRAY_ADD(array, count)                                                                    \
    ((array) = array_grow((array), (size_t)(count), sizeof(*(array))), &(array)[(count)++])

/* Points `item` at each element in turn. The array must not grow meanwhile, since it could move. */
#define FOR_EACH(item, array, count)                                                               \
    for (__typeof__(*(array)) *item = (array); item && item < (array) + (count); item++)

void free_on_return(void *pointer);
void close_on_return(int *fd);

#define AUTO_FREE __attribute__((cleanup(free_on_return), unused))
#define AUTO_CLOSE __attribute__((cleanup(close_on_return), unused))

/* `AUTO(job) *job = ...` calls job_destroy(job) at the end of the scope. */
#define AUTO(noun) __attribute__((cleanup(noun##_destroy_on_return))) struct noun
#define DEFINE_AUTO(noun)                                                                          \
    static inline void noun##_destroy_on_return(struct noun **pointer)                             \
    {                                                                                              \
        noun##_destroy(*pointer);                                                                  \
    }

/* `SCOPED(buffer) text = {0}` calls buffer_clear(&text) at the end of the scope. */
#define SCOPED(noun) __attribute__((cleanup(noun##_clear))) struct noun

/* Yields a pointer and nulls its variable: the way out of an AUTO or AUTO_FREE. */
#define TAKE(variable)                                                                             \
    __extension__({                                                                                \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

/* The same for an AUTO_CLOSE descriptor. */
int take_fd(int *fd);
