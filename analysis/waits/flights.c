#include "analysis/waits/flights.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/waits/address_map.h"

struct flights {
    struct mail *mail;
    struct actions *actions;
    struct map by_key;
    struct pool flight_pool, need_pool;
};

struct flights *flights_create(struct mail *mail, struct actions *actions)
{
    struct flights *const flights = xcalloc(1, sizeof *flights);
    flights->mail = mail;
    flights->actions = actions;
    flights->flight_pool.item_size = sizeof(struct flight);
    flights->need_pool.item_size = sizeof(struct need);
    return flights;
}

static void forget_pasts(struct flight *flight)
{
    arrival_forget_past(&flight->arrivals[END_SEND]);
    arrival_forget_past(&flight->arrivals[END_POSTING]);
}

void flights_destroy(struct flights *flights)
{
    for (size_t i = 0; i < flights->by_key.capacity; i++)
        if (flights->by_key.slots[i].value)
            forget_pasts(address_in(flights->by_key.slots[i].value));

    map_clear(&flights->by_key);
    pool_clear(&flights->flight_pool);
    pool_clear(&flights->need_pool);
    free(flights);
}

static uint64_t key_of(uint32_t from, uint32_t to, uint64_t sent_ns, uint64_t posted_ns,
                       uint64_t received_ns)
{
    return hash_mix(hash_mix(hash_mix(pair_key(from, to), sent_ns), posted_ns), received_ns);
}

struct flight *flights_add(struct flights *flights, const struct event *message)
{
    const uint64_t key = key_of(message->row, message->message.to, message->time,
                                message->message.posted, message->message.received);
    struct flight *flight = address_find(&flights->by_key, key);
    if (flight)
        return flight_share(flight);

    flight = pool_take(&flights->flight_pool);
    *flight = (struct flight){
        .key = key,
        .times = {[END_SEND] = message->time, [END_POSTING] = message->message.posted},
        .received_ns = message->message.received,
        .arrivals = {[END_SEND].row = message->row, [END_POSTING].row = message->message.to},
        .references = 1};
    address_put(&flights->by_key, key, flight);
    return flight;
}

struct flight *flights_find(const struct flights *flights, const struct event *receive)
{
    return address_find(&flights->by_key,
                        key_of(receive->receive.from, receive->row, receive->receive.send_began,
                               receive->receive.posted, receive->time));
}

void flights_release(struct flights *flights, struct flight *flight)
{
    if (--flight->references)
        return;

    forget_pasts(flight);
    map_take(&flights->by_key, flight->key);
    pool_give_back(&flights->flight_pool, flight);
}

struct need *flights_add_need(struct flights *flights, struct need **list, struct need need)
{
    need.next = *list;
    *list = pool_take(&flights->need_pool);
    **list = need;
    return *list;
}

void flights_drop_need(struct flights *flights, struct need **list)
{
    struct need *const need = *list;
    *list = need->next;
    flights_release(flights, need->flight);
    pool_give_back(&flights->need_pool, need);
}

static struct parcel *write_to(struct flights *flights, uint32_t row, enum mail_kind kind,
                               const struct flight *flight, enum message_end end)
{
    struct parcel *const parcel =
        mail_begin(flights->mail, flights->mail->worker_of_row[row], kind);
    PARCEL_PUT(parcel, flight->key);
    PARCEL_PUT(parcel, end);
    return parcel;
}

/* NULL if nothing here needs that flight any more. */
static struct flight *read_flight(const struct flights *flights, struct parcel *parcel,
                                  enum message_end *end)
{
    const uint64_t key = parcel_take_number(parcel);
    PARCEL_TAKE(parcel, *end);
    return address_find(&flights->by_key, key);
}

static void mark_awaited(struct flight *flight, enum message_end end, uint64_t level_ns)
{
    flight->is_awaited[end] = true;
    flight->level_ns[end] = MAX(flight->level_ns[end], level_ns);
}

void flights_await(struct flights *flights, struct flight *flight, enum message_end end,
                   uint64_t level_ns)
{
    if (flight->is_awaited[end] || (end == END_SEND && flight->is_outdone))
        return;

    mark_awaited(flight, end, level_ns);
    const uint32_t row = flight->arrivals[end].row;
    if (!mail_is_own_row(flights->mail, row))
        parcel_put_number(write_to(flights, row, MAIL_AWAITED, flight, end), level_ns);
}

void flights_read_awaited(struct flights *flights, struct parcel *parcel)
{
    enum message_end end;
    struct flight *const flight = read_flight(flights, parcel, &end);
    const uint64_t level_ns = parcel_take_number(parcel);
    if (flight)
        mark_awaited(flight, end, level_ns);
}

void flights_arrive(struct flights *flights, struct flight *flight, enum message_end end,
                    struct arrival arrival)
{
    const uint32_t row = flight->arrivals[other_end(end)].row;
    if (!mail_is_own_row(flights->mail, row)) {
        arrival_put(write_to(flights, row, MAIL_ARRIVAL, flight, end), &arrival);
        arrival_clear(&arrival);
        return;
    }

    arrival_forget_past(&flight->arrivals[end]);
    flight->arrivals[end] = arrival;
    actions_wake(flights->actions, row);
}

void flights_read_arrival(struct flights *flights, struct parcel *parcel)
{
    enum message_end end;
    struct flight *const flight = read_flight(flights, parcel, &end);
    struct arrival arrival = arrival_take(parcel);
    if (flight)
        flights_arrive(flights, flight, end, arrival);
    else
        arrival_clear(&arrival);
}
