/* The matcher against MPI's rule, played out by the simplest means. */
#include <stdlib.h>

#include "common/alloc.h"
#include "common/map.h"
#include "tests/tools/unit.h"
#include "timeline/matcher.h"

enum { RECEIVES = 60, SENDERS = 2, TAGS = 3, RECEIVER = SENDERS, MANY = 100000 };

struct receive {
    struct envelope posted, message;
    bool is_pending, is_cancelled;
    uint64_t send; /* the number of the one that it takes, from 1 */
};

struct pairs {
    uint64_t *sends; /* by receive */
    size_t count;
};

static void take_match(void *context, const struct message_end *send,
                       const struct message_end *receive)
{
    struct pairs *pairs = context;
    assert_int_equal(pairs->sends[receive->received], 0);
    pairs->sends[receive->received] = send->number;
    pairs->count++;
}

static uint32_t draw(uint64_t *seed, uint32_t choices)
{
    *seed = hash_mix(*seed, 1);
    return (uint32_t)(*seed % choices);
}

/* The first receive without a message that covers the envelope, or NULL. */
static struct receive *find_taker(struct receive *receives, struct envelope message)
{
    for (struct receive *receive = receives; receive < receives + RECEIVES; receive++) {
        const struct envelope posted = receive->posted;
        if (!receive->send && !receive->is_cancelled &&
            (posted.from == MATCH_ANY || posted.from == message.from) &&
            (posted.tag == MATCH_ANY || posted.tag == message.tag))
            return receive;
    }
    return NULL;
}

/* Draws the receives, and sends until each has its message. Gives the number of sends. */
static size_t play_sends(struct matcher *matcher, struct receive *receives, uint64_t *seed)
{
    size_t wanted = 0;
    for (size_t i = 0; i < RECEIVES; i++) {
        const uint32_t from = draw(seed, 4) ? draw(seed, SENDERS) : MATCH_ANY;
        const uint32_t tag = draw(seed, 4) ? draw(seed, TAGS) : MATCH_ANY;
        receives[i] = (struct receive){.posted = {.from = from, .to = RECEIVER, .tag = tag},
                                       .is_cancelled = draw(seed, 10) == 0};
        wanted += !receives[i].is_cancelled;
    }

    for (size_t sent = 0; sent < wanted;) {
        struct envelope message = {.from = draw(seed, SENDERS), .to = RECEIVER};
        message.tag = draw(seed, TAGS);
        struct receive *taker = find_taker(receives, message);
        if (taker) {
            taker->send = ++sent;
            taker->message = message;
            matcher_send(matcher, message, &(struct message_end){.number = sent});
        }
    }
    return wanted;
}

static void complete(struct matcher *matcher, struct receive *receives, uint64_t number)
{
    struct receive *receive = &receives[number];
    const struct message_end end = {.received = number};

    if (receive->is_pending)
        matcher_complete(matcher, RECEIVER, number, receive->message.from, receive->message.tag,
                         receive->is_cancelled ? NULL : &end);
    receive->is_pending = false;
}

TEST(receives_that_complete_in_any_order_get_the_sends_of_their_posting)
{
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t seed = round, sends[RECEIVES] = {0};
        struct receive receives[RECEIVES];
        struct pairs pairs = {.sends = sends};
        struct matcher *matcher = matcher_create(SENDERS + 1, take_match, &pairs);
        const size_t send_count = play_sends(matcher, receives, &seed);

        for (uint32_t i = 0; i < RECEIVES; i++) {
            receives[i].is_pending = receives[i].is_cancelled || draw(&seed, 4);
            if (receives[i].is_pending)
                matcher_post(matcher, receives[i].posted, i, i, i);
            else
                matcher_receive(matcher, receives[i].message, &(struct message_end){.received = i});

            for (uint64_t tries = round % 4; tries > 0; tries--)
                complete(matcher, receives, draw(&seed, i + 1));
        }
        for (uint64_t i = 0; i < RECEIVES; i++)
            complete(matcher, receives, i * 7 % RECEIVES);

        assert_int_equal(pairs.count, send_count);
        for (size_t i = 0; i < RECEIVES; i++)
            assert_int_equal(sends[i], receives[i].send);
        matcher_destroy(matcher);
    }
}

TEST(many_receives_wait_for_one_wildcard)
{
    struct pairs pairs = {.sends = xcalloc(MANY + 1, sizeof *pairs.sends)};
    struct matcher *matcher = matcher_create(2, take_match, &pairs);

    matcher_post(matcher, (struct envelope){.from = MATCH_ANY, .to = 1, .tag = MATCH_ANY}, 0, 0, 0);
    matcher_send(matcher, (struct envelope){.to = 1, .tag = 1}, &(struct message_end){.number = 1});
    for (uint32_t i = 1; i <= MANY; i++) {
        const struct envelope envelope = {.to = 1, .tag = i};
        matcher_send(matcher, envelope, &(struct message_end){.number = i + 1});
        matcher_receive(matcher, envelope, &(struct message_end){.received = i});
    }
    assert_int_equal(pairs.count, 0);

    matcher_complete(matcher, 1, 0, 0, 1, &(struct message_end){.received = 0});
    for (size_t i = 0; i <= MANY; i++)
        assert_int_equal(pairs.sends[i], i + 1);

    matcher_destroy(matcher);
    free(pairs.sends);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(receives_that_complete_in_any_order_get_the_sends_of_their_posting),
        cmocka_unit_test(many_receives_wait_for_one_wildcard)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
