#include "tune/winner_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "batch/request.h"
#include "spec/load.h"
#include "util/file.h"

/* A link counts even if it leads nowhere. */
static bool is_taken(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* Where the file's name has its last dot, or else its end. */
static int find_ending(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return (int)(dot && dot > name ? (size_t)(dot - path) : strlen(path));
}

/* best.yaml, best-2.yaml, best-3.yaml and so on. */
static char *first_free_name(const char *path)
{
    char *name = xstrdup(path);
    int ending = find_ending(path);
    for (int number = 2; is_taken(name); number++) {
        free(name);
        name = xasprintf("%.*s-%d%s", ending, path, number, path + ending);
    }
    return name;
}

char *winner_file_choose(const char *wanted, const char *job_name, struct error *error)
{
    if (wanted && is_taken(wanted)) {
        fail(error, EXIT_USAGE,
             "%s exists already, and tune overwrites nothing\n"
             "  remove it, or give --output another name",
             wanted);
        return NULL;
    }
    AUTO_FREE char *plain_name = batch_plain_name(&(struct job){.name = (char *)job_name});
    AUTO_FREE char *usual = xasprintf("%s-tuned.yaml", plain_name);
    AUTO_FREE char *path = wanted ? xstrdup(wanted) : first_free_name(usual);
    /* Only an attempt shows all that can be wrong with a name and its folder. */
    if (file_create(path, 0600, "", error) < 0) {
        fail(error, EXIT_USAGE, "%s\n  give --output a file in a folder that you can write to",
             error->text);
        return NULL;
    }
    unlink(path);
    return TAKE(path);
}

char *winner_file_text(const struct candidate *winner, const char *job_text,
                       const struct strlist *findings, struct error *error)
{
    AUTO(job) *job = candidate_load(winner, job_text, error);
    AUTO_FREE char *keys = job ? job_to_yaml_with_batch(job, error) : NULL;
    if (!keys)
        return NULL;
    AUTO_FREE char *comment = strlist_join(findings, "\n# ");
    return xasprintf("# Written by dlaunch tune.\n# %s\n%s", comment, keys);
}

char *winner_file_picture_path(const char *path)
{
    return xasprintf("%.*s.svg", find_ending(path), path);
}

char *winner_file_write(const char *path, const char *text, struct error *error)
{
    AUTO_FREE char *name = first_free_name(path);
    if (file_create(name, 0600, text, error) < 0)
        return NULL;
    if (strcmp(name, path) != 0)
        warn_user("%s exists and was left alone, so the new file is %s", path, name);
    return TAKE(name);
}
