#include "spec/source.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { SHOWN_BEFORE_CARET = 60, SHOWN_WIDTH = 100 };

/* Known by its byte-order mark, or by the zero half of a first character that is ASCII. */
static const char *utf16_encoding(const char *bytes, size_t length)
{
    if (length < 2)
        return NULL;
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    if (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]))
        return "UTF-16BE";
    return NULL;
}

static bool convert_to_utf8(const char *encoding, const char *bytes, size_t length,
                            struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = length * 2;
    char *in = (char *)bytes, *out = buffer_reserve(text, room);
    bool converted = iconv(converter, &in, &length, &out, &room) != (size_t)-1;
    buffer_commit(text, (size_t)(out - text->data));
    iconv_close(converter);
    return converted;
}

/* Files that were joined with cat can have a byte-order mark at the start of any line. */
static void normalise_lines(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        if (text_starts_with(in, BYTE_ORDER_MARK))
            in += strlen(BYTE_ORDER_MARK);
        size_t length = strcspn(in, "\r\n");
        memmove(out, in, length);
        out += length;
        in += length;
        if (*in) {
            in += text_starts_with(in, "\r\n") ? 2 : 1;
            *out++ = '\n';
        }
    }
    *out = '\0';
}

struct source *source_decode(const char *name, const char *bytes, size_t length,
                             struct error *error)
{
    SCOPED(buffer) text = {0};
    const char *encoding = utf16_encoding(bytes, length);
    if (!encoding)
        buffer_add(&text, bytes, length);
    if ((encoding && !convert_to_utf8(encoding, bytes, length, &text)) ||
        strlen(buffer_text(&text)) != text.length) {
        fail(error, EXIT_USAGE, "%s is not a text file in UTF-8 or UTF-16", name);
        return NULL;
    }
    struct source *source = NEW(source, .name = xstrdup(name), .text = buffer_take(&text));
    normalise_lines(source->text);
    return source;
}

struct source *source_read(const char *path, size_t size_limit, struct error *error)
{
    SCOPED(buffer) content = {0};
    if (file_read(path, size_limit, &content, error) < 0)
        return NULL;
    return source_decode(path, buffer_text(&content), content.length, error);
}

struct source *source_of_flag(const char *flag)
{
    return NEW(source, .name = xstrdup(flag));
}

void source_destroy(struct source *source)
{
    if (!source)
        return;
    free(source->name);
    free(source->text);
    free(source->folder);
    free(source);
}

/* Without "." and empty steps. ".." stays, since it may follow a symbolic link. */
static char *tidy_path(const char *path)
{
    SCOPED(strlist) steps = strlist_of_pieces(path, "/");
    SCOPED(buffer) tidy = {0};
    for (int i = 0; i < steps.count; i++)
        if (strcmp(steps.items[i], ".") != 0)
            buffer_printf(&tidy, "/%s", steps.items[i]);
    return xstrdup(tidy.length > 0 ? tidy.data : "/");
}

static bool has_folder(const struct source *source)
{
    struct stat status;
    return source && source->text && !text_starts_with(source->name, "/dev/fd/") &&
           strcmp(source->name, "/dev/stdin") != 0 && stat(source->name, &status) == 0 &&
           S_ISREG(status.st_mode);
}

char *source_resolve_path(const struct source *source, const char *path, struct error *error)
{
    const char *home = getenv("HOME");
    bool is_fixed = source && source->folder;
    AUTO_FREE char *file = xstrdup(source && !is_fixed && has_folder(source) ? source->name : ".");
    AUTO_FREE char *joined = home && text_starts_with(path, "~/")
                                 ? xasprintf("%s%s", home, path + 1)
                                 : path_join(is_fixed ? source->folder : dirname(file), path);
    AUTO_FREE char *current = joined[0] == '/' ? xstrdup("/") : get_current_dir_name();
    if (!current) {
        fail(error, EXIT_USAGE, "cannot find the current folder: %s", strerror(errno));
        return NULL;
    }
    AUTO_FREE char *absolute = path_join(current, joined);
    return tidy_path(absolute);
}

int source_fix_folder(struct source *source, struct error *error)
{
    if (!source->folder)
        source->folder = source_resolve_path(source, ".", error);
    return source->folder ? 0 : -1;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

struct location source_locate(const struct source *source, size_t offset)
{
    struct location location = {.source = source};
    for (const char *c = source->text; *c && c < source->text + offset; c++) {
        location.line += *c == '\n';
        location.column = *c == '\n' ? 0 : location.column + !continues_character(*c);
    }
    return location;
}

static const char *skip_characters(const char *text, int count)
{
    for (; count > 0 && *text && *text != '\n'; count--)
        while (continues_character(*++text))
            ;
    return text;
}

const char *source_line(struct location location)
{
    const char *line = location.source->text;
    for (int i = 0; i < location.line && strchr(line, '\n'); i++)
        line = strchr(line, '\n') + 1;
    return line;
}

static void show_line(struct buffer *out, struct location location)
{
    const char *line = source_line(location);
    int hidden = location.column > SHOWN_WIDTH ? location.column - SHOWN_BEFORE_CARET : 0;
    const char *start = skip_characters(line, hidden);
    const char *end = skip_characters(start, SHOWN_WIDTH);

    buffer_printf(out, "\n%5d | ", location.line + 1);
    for (const char *c = start; c < end; c++)
        buffer_add(out, iscntrl((unsigned char)*c) ? " " : c, 1);
    buffer_printf(out, "\n      | %*s", location.column - hidden + 1, "^");
}

int error_locate(struct error *error, struct location location)
{
    const struct source *source = location.source;
    if (!source || error->located)
        return -1;
    if (!source->text) {
        AUTO_FREE char *prefix = xasprintf("%s: ", source->name);
        bool has_prefix = text_starts_with(error->text, prefix);
        return fail(error, error->exit_code, "%s%s", has_prefix ? "" : prefix, error->text);
    }

    SCOPED(buffer) line = {0};
    show_line(&line, location);
    int headline = (int)strcspn(error->text, "\n");
    fail(error, error->exit_code, "%s:%d:%d: %.*s%s%s", source->name, location.line + 1,
         location.column + 1, headline, error->text, buffer_text(&line), error->text + headline);
    error->located = true;

    /* Text pasted from a web page looks right, and fails in ways that do not point at the cause. */
    const char *pasted = strstr(source->text, NO_BREAK_SPACE);
    if (pasted)
        error_append(error, "\n  line %d has a no-break space; type a plain space there",
                     source_locate(source, (size_t)(pasted - source->text)).line + 1);
    return -1;
}

int fail_at(struct error *error, struct location location, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    fail(error, EXIT_USAGE, "%s", text);
    return error_locate(error, location);
}
