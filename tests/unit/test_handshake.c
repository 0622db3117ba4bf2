/* Proving the secret, and carrying it in the briefing. */
#include <stdlib.h>

#include "protocol/briefing.h"
#include "util/env.h"
#include "util/siphash.h"

#include "text_asserts.h"

#define WIRE(buffer) (&(struct wire){.data = (buffer).data, .length = (buffer).length})

static const struct secret OURS = {{1, 2}};
static const struct secret THEIRS = {{1, 3}};

/* The example in the appendix of Aumasson and Bernstein's paper on SipHash. */
static void siphash_gives_the_published_value(void **state)
{
    (void)state;
    const uint64_t key[] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
    const char message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    assert_int_equal(siphash(key, message, sizeof(message)), 0xa129ca6149be45e5);
}

static void an_answer_is_good_for_its_own_challenge_only(void **state)
{
    (void)state;
    struct handshake relay = {.secret = &OURS, .purpose = PURPOSE_OUTPUT};
    struct handshake front_end = {.secret = &OURS};
    SCOPED(buffer) hello = {0};
    SCOPED(buffer) challenge = {0};
    SCOPED(buffer) answer = {0};
    handshake_hello(&relay, &hello);
    assert_true(handshake_challenge(&front_end, WIRE(hello), &challenge));
    assert_true(handshake_answer(&relay, WIRE(challenge), &answer));
    assert_true(handshake_accept(&front_end, WIRE(answer)));
    assert_int_equal(front_end.purpose, PURPOSE_OUTPUT);

    answer.data[0] = PURPOSE_INPUT;
    assert_false(handshake_accept(&front_end, WIRE(answer)));
    answer.data[0] = PURPOSE_OUTPUT;
    assert_true(handshake_challenge(&front_end, WIRE(hello), &challenge));
    assert_false(handshake_accept(&front_end, WIRE(answer)));
}

static void a_relay_proves_nothing_to_another_jobs_front_end(void **state)
{
    (void)state;
    struct handshake relay = {.secret = &OURS};
    SCOPED(buffer) hello = {0};
    SCOPED(buffer) challenge = {0};
    SCOPED(buffer) answer = {0};
    handshake_hello(&relay, &hello);
    assert_true(
        handshake_challenge(&(struct handshake){.secret = &THEIRS}, WIRE(hello), &challenge));
    assert_false(handshake_answer(&relay, WIRE(challenge), &answer));
    assert_int_equal(answer.length, 0);
}

static void a_large_briefing_travels_in_pieces_and_leaves_no_trace(void **state)
{
    (void)state;
    SCOPED(strlist) arguments = {0};
    for (int i = 0; i < 3000; i++)
        strlist_addf(&arguments, "\xff\n%0100d", i);
    struct role role = {.args = arguments, .workdir = "/"};
    struct briefing sent = {.front_end.secret = OURS,
                            .flavour = flavours[0],
                            .job_id = "id",
                            .job_name = "name",
                            .rank_count = 1,
                            .roles = &role,
                            .role_count = 1,
                            .grace = 2.5};
    SCOPED(strlist) env = {0};
    SCOPED(strlist) names = {0};
    briefing_export(&sent, &env, &names);
    assert_true(names.count > 1);
    for (int i = 0; i < env.count; i++) {
        assert_true(strlen(env.items[i]) < ENV_ENTRY_LIMIT);
        putenv(env.items[i]);
    }

    static struct briefing received;
    struct error error;
    assert_int_equal(briefing_import(&received, &error), 0);
    assert_memory_equal(&received.front_end.secret, &OURS, sizeof(OURS));
    assert_true(received.grace == 2.5);
    assert_int_equal(received.roles[0].args.count, arguments.count);
    assert_string_equal(received.roles[0].args.items[2999], arguments.items[2999]);
    assert_false(briefing_is_present());
    assert_string_equal(env_get(&env, names.items[0]), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(siphash_gives_the_published_value),
        cmocka_unit_test(an_answer_is_good_for_its_own_challenge_only),
        cmocka_unit_test(a_relay_proves_nothing_to_another_jobs_front_end),
        cmocka_unit_test(a_large_briefing_travels_in_pieces_and_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
