/* dlaunch's messages and the ranks' text, taking turns on one pipe. */
#include <fcntl.h>
#include <unistd.h>

#include "run/output/display.h"

#include "text_asserts.h"

struct scene {
    int ends[2];
    int real_stderr;
    struct loop *loop;
    struct notices *notices;
    char read[64];
};

static int begin(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof(*scene));
    scene->real_stderr = dup(STDERR_FILENO);
    if (pipe2(scene->ends, O_NONBLOCK) < 0 || dup2(scene->ends[1], STDERR_FILENO) < 0)
        return -1;
    scene->loop = loop_create();
    scene->notices = notices_create(scene->loop);
    return 0;
}

static int end(void **state)
{
    struct scene *scene = *state;
    notices_destroy(scene->notices);
    loop_destroy(scene->loop);
    dup2(scene->real_stderr, STDERR_FILENO);
    close(scene->real_stderr);
    close(scene->ends[0]);
    close(scene->ends[1]);
    free(scene);
    return 0;
}

static const char *take(struct scene *scene)
{
    ssize_t length = read(scene->ends[0], scene->read, sizeof(scene->read) - 1);
    scene->read[length > 0 ? length : 0] = '\0';
    return scene->read;
}

static void a_kept_notice_comes_before_later_output(void **state)
{
    struct scene *scene = *state;
    char filler[4096] = {0};
    while (write(scene->ends[1], filler, sizeof(filler)) > 0)
        continue;
    fputs("notice\n", stderr);
    assert_true(notices_are_waiting(scene->notices));
    while (read(scene->ends[0], filler, sizeof(filler)) > 0)
        continue;

    AUTO(display) *display = display_create(&(struct output_spec){0}, 1, scene->notices);
    assert_int_equal(display_show(display, &(struct frame){0, STREAM_ERR, "output\n", .length = 7}),
                     0);
    assert_string_equal(take(scene), "notice\noutput\n");
}

static void a_notice_waits_for_output_that_is_being_written(void **state)
{
    struct scene *scene = *state;
    notices_lend_stream(scene->notices);
    fputs("notice\n", stderr);
    loop_turn(scene->loop, 0);
    assert_string_equal(take(scene), "");
    notices_reclaim_stream(scene->notices);
    assert_string_equal(take(scene), "notice\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_kept_notice_comes_before_later_output, begin, end),
        cmocka_unit_test_setup_teardown(a_notice_waits_for_output_that_is_being_written, begin,
                                        end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
