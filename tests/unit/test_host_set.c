/* Hosts and slots, from lists and from hostfiles. */
#include "spec/host_reader.h"
#include "util/buffer.h"

#include "text_asserts.h"

/* The hosts as a list, or the message. */
static char *outcome(int result, const struct host_set *hosts, const struct error *error)
{
    return result < 0 ? xstrdup(error->text) : host_set_format(hosts);
}

static char *parse(const char *text)
{
    SCOPED(host_set) hosts = {0};
    struct error error;
    return outcome(host_set_parse(&hosts, text, &error), &hosts, &error);
}

static char *read_bytes(const char *bytes, size_t length)
{
    SCOPED(host_set) hosts = {0};
    struct error error;
    AUTO(source) *file = source_decode("hosts", bytes, length, &error);
    return outcome(file ? host_set_read_source(&hosts, file, &error) : -1, &hosts, &error);
}

static void reads_lists(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"b,a", "b,a"},
        {"gpu[01-02,07]:4, login", "gpu[01-02,07]:4,login"},
        {"a:2,b,A:3", "a:5,b"},
        {"a,a,b", "a:2,b:1"},
        {"10.0.0.[1-2]:2", "10.0.0.[1-2]:2"},
        {"fd00::1,[fd00::2],[fe80::3%ib0]:4", "fd00::1,fd00::2,[fe80::3%ib0]:4"},
    };
    EACH_EXAMPLE(example, examples)
    {
        AUTO_FREE char *hosts = parse(example->input);
        assert_string_equal(hosts, example->expected);
    }
}

static void refuses_bad_lists(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"-oProxyCommand=x", "not a host name"},
        {"a;b", "not a host name"},
        {"$(id)", "not a host name"},
        {"+n1", "not a host name"},
        {"[::1%a;b]", "not a host name"},
        {":4", "not a host name"},
        {"me@a", "~/.ssh/config"},
        {"a:0", "from 1 to"},
        {"a:", "from 1 to"},
        {"a 4", "is a number"},
        {" , ", "names no host"},
        {"a:16777216,a:1", "more slots than the limit"},
        {"a[1-200000],b[1-200000]", "more hosts than the limit"},
    };
    EACH_EXAMPLE(example, examples)
    {
        AUTO_FREE char *message = parse(example->input);
        assert_contains(message, example->expected);
    }
}

static void reads_every_form_of_hostfile(void **state)
{
    (void)state;
    static const char *const files[] = {
        "a slots=2\nb slots=1 max_slots=4\n",
        "# MPICH\na:2 # two\n\n  b:1",
        "a\nb\na\n",
        "a\tSLOTS = 2\nb max-slots=1\n",
        "a 2\nb cpu=1\n",
        "\ufeffa:2\r\n\ufeffb:1\r\n",
        "a:2\rb:1\r",
    };
    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        AUTO_FREE char *hosts = read_bytes(files[i], strlen(files[i]));
        assert_string_equal(hosts, "a:2,b:1");
    }
    static const char utf16[] = "\xff\xfe"
                                "a\0\r\0\n\0b\0";
    AUTO_FREE char *hosts = read_bytes(utf16, sizeof(utf16) - 1);
    assert_string_equal(hosts, "a,b");
}

static void points_at_a_bad_line(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"a\n\n  b slot=2\n", "hosts:3:3: unexpected \"slot\""},
        {"a slots=\n", "hosts:1:1: slots must be"},
        {"a:2 slots=2\n", "stated twice"},
        {"a slots=4 max_slots=2\n", "more than max_slots"},
        {"a b\n", "unexpected \"b\""},
        {"a\xc2\xa0slots=2\n", "line 1 has a no-break space"},
        {"# none\n", "hosts names no host"},
    };
    EACH_EXAMPLE(example, examples)
    {
        AUTO_FREE char *message = read_bytes(example->input, strlen(example->input));
        assert_contains(message, example->expected);
    }
}

static void reads_100000_hosts(void **state)
{
    (void)state;
    SCOPED(buffer) file = {0};
    for (int i = 0; i < 200000; i++)
        buffer_printf(&file, "n%06d\n", i % 100000);
    AUTO_FREE char *hosts = read_bytes(file.data, file.length);
    assert_string_equal(hosts, "n[000000-099999]:2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_lists),
        cmocka_unit_test(refuses_bad_lists),
        cmocka_unit_test(reads_every_form_of_hostfile),
        cmocka_unit_test(points_at_a_bad_line),
        cmocka_unit_test(reads_100000_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
