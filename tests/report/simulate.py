"""simulate.py PATTERN [SEED]: writes t.prv, .pcf and .row of a simulated MPI job, in microseconds,
and prints what is known about it as JSON. Its ideal time is that of the same job without latency.
"""
import json
import random
import sys

CALLS = {
    50000001: {"Send": 1, "Recv": 2, "Isend": 3, "Irecv": 4, "Wait": 5, "Waitall": 6, "Ssend": 34,
               "Test": 39, "Probe": 61},
    50000002: {"Bcast": 7, "Barrier": 8, "Reduce": 9, "Allreduce": 10, "Scan": 30,
               "Iallreduce": 155},
    50000003: {"Init": 31, "Finalize": 32},
    50000004: {"Win_fence": 68},
}
FUNCTIONS = ["solve", "pack", "output"] + [f"kernel{i}" for i in range(400)]
USER_FUNCTION = 60000019
RUNNING, WAITING, HIDDEN, OTHER = 1, 8, 14, 15


def time_and_task(record):
    """The order of a run's events, which several workers keep."""
    return record[0], int(record[1].split(":")[3])


class Job:
    """Operations are given in an order in which each comes after all that it depends on."""

    def __init__(self, size, latency):
        self.ranks = range(size)
        self.latency = latency
        self.now = [0] * size
        self.records = []
        self.groups = [tuple(self.ranks)]
        self.nodes = [0] * size
        for rank in self.ranks:
            self.call(rank, "Init", 1000)

    def span(self, rank, end, state, kind=None, value=None, pairs=""):
        begin, row = self.now[rank], f"0:1:{rank + 1}:1"
        self.records.append((begin, f"1:{row}:{begin}:{end}:{state}"))
        if kind:
            self.records.append((begin, f"2:{row}:{begin}:{kind}:{value}{pairs}"))
            self.records.append((end, f"2:{row}:{end}:{kind}:0"))
        self.now[rank] = end

    def work(self, rank, name, time):
        end = self.now[rank] + round(time)
        self.span(rank, end, RUNNING, USER_FUNCTION, FUNCTIONS.index(name) + 1)

    def call(self, rank, name, ready=0, pairs=""):
        kind = next(kind for kind in CALLS if name in CALLS[kind])
        end = max(ready, self.now[rank]) + self.latency
        self.span(rank, end, OTHER, kind, CALLS[kind][name], pairs)

    def send(self, rank, name="Send", ready=0, size=8):
        """Gives a message, whose record is written when it is received."""
        message = {"from": rank, "sent": self.now[rank], "size": size}
        self.call(rank, name, ready)
        message["place"] = len(self.records)
        self.records.append(None)
        return message

    def receive(self, rank, messages, name="Recv", posted=None):
        posted = self.now[rank] if posted is None else posted
        self.call(rank, name, max(message["sent"] for message in messages))
        for message in messages:
            sent = message["sent"]
            self.records[message["place"]] = (
                sent, f"3:0:1:{message['from'] + 1}:1:{sent}:{sent}:0:1:{rank + 1}:1:{posted}:"
                f"{self.now[rank]}:{message['size']}:0")

    def collective(self, name, members=None, root=None):
        members = tuple(sorted(members or self.ranks))
        if members not in self.groups:
            self.groups.append(members)

        entered = {rank: self.now[rank] for rank in members}
        for rank in members:
            ready = max(entered.values())
            if name == "Bcast":
                ready = entered[root]
            elif name == "Iallreduce" or (name == "Reduce" and rank != root):
                ready = 0
            elif name == "Scan":
                ready = max(entered[other] for other in members if other <= rank)
            pairs = f":50100001:8:50100002:8:50100004:{self.groups.index(members) + 1}"
            self.call(rank, name, ready, pairs + (":50100003:1" if rank == root else ""))
        return max(entered.values())

    def finalize(self):
        """Gives the time since MPI_Init."""
        last = max(self.now)
        for rank in self.ranks:
            self.call(rank, "Finalize", last)
        return last - 1000 - self.latency

    def write(self):
        size = len(self.ranks)
        nodes = range(max(self.nodes) + 1)
        cpus = ",".join(str(self.nodes.count(node)) for node in nodes)
        tasks = ",".join(f"1:{node + 1}" for node in self.nodes)
        with open("t.prv", "w") as out:
            print(f"#Paraver (01/01/2025 at 10:00):{max(self.now)}_us:{len(nodes)}({cpus}):1:"
                  f"{size}({tasks}),{len(self.groups)}", file=out)
            for number, group in enumerate(self.groups, 1):
                print("c:1", number, len(group), *(rank + 1 for rank in group), sep=":", file=out)
            for _, line in sorted(self.records, key=time_and_task):
                print(line, file=out)

        with open("t.pcf", "w") as out:
            values = {kind: {"MPI_" + name: value for name, value in calls.items()}
                      for kind, calls in CALLS.items()}
            values[USER_FUNCTION] = {name: i + 1 for i, name in enumerate(FUNCTIONS)}
            for kind, names in values.items():
                print(f"EVENT_TYPE\n0 {kind} Type {kind}\nVALUES", file=out)
                print(*(f"{value} {name}" for name, value in names.items()), "", sep="\n", file=out)

        with open("t.row", "w") as out:
            print(f"LEVEL NODE SIZE {len(nodes)}", *(f"host{node}" for node in nodes), sep="\n",
                  file=out)


def chain(job, _):
    """Rank 1 is slow. Rank 0 runs ahead, and the ranks after it only pass the wait on."""
    for _ in range(50):
        message = None
        for rank in range(4):
            if message:
                job.receive(rank, [message])
            job.work(rank, "pack", 100)
            job.work(rank, "solve", 1000 if rank == 1 else 100)
            if rank < 3:
                message = job.send(rank)


def kinds(job, _):
    """Rank 1 keeps rank 0 waiting in each way, for 1, 2, 4 ... ms."""
    def delay(ms):
        job.work(2, "pack", 10)
        job.collective("Barrier")
        job.work(1, "solve", 1000 * ms)

    delay(1)
    job.receive(0, [job.send(1)])
    delay(2)
    job.receive(1, [job.send(0, "Ssend", job.now[1])])
    delay(4)
    job.collective("Allreduce", [0, 1])
    delay(8)
    job.collective("Bcast", [0, 1], root=1)
    delay(16)
    job.collective("Reduce", [0, 1], root=0)

    delay(32)
    job.call(0, "Probe", job.now[1])
    job.receive(0, [job.send(1)])
    delay(64)
    job.span(0, job.now[1], WAITING)
    job.receive(0, [job.send(1)], "Test")
    delay(128)
    message = job.send(0, "Isend", size=1 << 20)
    job.call(0, "Wait", job.now[1])
    job.receive(1, [message])
    delay(256)
    job.call(0, "Waitall", job.collective("Iallreduce", [0, 1]))
    job.call(1, "Waitall")
    delay(512)
    message = job.send(0, "Isend", size=1 << 20)
    job.span(0, job.now[1] + job.latency, WAITING)
    job.call(0, "Test")
    job.receive(1, [message])
    job.collective("Barrier")


def turns(job, _):
    """The ranks work one after the other, for 1 ms each."""
    message = None
    for rank in job.ranks:
        if message:
            job.receive(rank, [message])
        job.work(rank, "solve", 1000)
        if rank < 3:
            message = job.send(rank)


def two_jobs(job, _):
    """The second job's MPI_Init returns only after the first job's end."""
    job.groups = [(0, 1), (2, 3)]
    job.records, job.now = [], [0] * 4
    for rank in (0, 1):
        job.call(rank, "Init", 1000)
        job.work(rank, "solve", 1000)
        job.call(rank, "Finalize")
    for rank in (2, 3):
        job.call(rank, "Init", 9000)
        job.work(rank, "solve", 2000)


def fences(job, _):
    job.work(0, "solve", 1000)
    for rank in job.ranks:
        job.call(rank, "Win_fence", 2000)


def scan(job, _):
    """Rank 2 waits for rank 1, and leaves before rank 3 enters."""
    job.work(1, "solve", 1000)
    job.work(3, "solve", 2000)
    job.collective("Scan")


def backlog(job, _):
    """Rank 0 waits for rank 1, while the others run far ahead with messages and reductions for it."""
    job.groups.append((0, 2, 3))
    pairs = ":50100001:8:50100002:8:50100004:2"
    messages = []
    for step in range(25000):
        job.work(2, FUNCTIONS[3 + step % 100], 2)
        messages.append(job.send(2))
        job.now[3] = job.now[2] - 1
        job.call(3, "Reduce", pairs=pairs)
        job.call(2, "Reduce", pairs=pairs)

    job.work(1, "solve", 20 * job.now[2])
    job.receive(0, [job.send(1)])
    for message in messages:
        job.receive(0, [message])
        job.call(0, "Reduce", pairs=pairs + ":50100003:1")


def phases(job, _):
    """In a ring without collectives, rank 0 is slow at first, and then rank 2."""
    for step in range(400):
        for rank in job.ranks:
            job.work(rank, "solve", 1100 if rank == step // 200 * 2 else 100)
        exchange(job, [(rank, (rank + side) % 4) for rank in job.ranks for side in (1, 3)])


def many_functions(job, _):
    """More than a history or a path can hold."""
    for _ in range(5):
        for rank in job.ranks:
            for name in FUNCTIONS:
                job.work(rank, name, 50000 if (rank, name) == (3, "kernel200") else 10)
        job.collective("Barrier")


def exchange(job, pairs):
    posted = list(job.now)
    for rank in job.ranks:
        job.call(rank, "Irecv")
    messages = [(job.send(source, "Isend"), target) for source, target in pairs]
    for rank in job.ranks:
        mine = [message for message, target in messages if target == rank]
        if mine:
            job.receive(rank, mine, "Waitall", posted[rank])


def communicate(job, chance, way):
    order = chance.sample(job.ranks, len(job.ranks))
    if way == "ring":
        exchange(job, [(rank, (rank + 1) % len(order)) for rank in job.ranks])
    elif way == "shuffle":
        exchange(job, [(rank, order[rank]) for rank in job.ranks if order[rank] != rank])
    elif way == "pairs":
        for sender, receiver in zip(order[::2], order[1::2]):
            job.receive(receiver, [job.send(sender, "Ssend", job.now[receiver])])
    else:
        members = order[:chance.randint(2, len(order))]
        job.collective(way, members, members[0] if way in ("Bcast", "Reduce") else None)


def planted(job, chance):
    """Random communication between steps of uneven work, of which one rank has more."""
    ways = chance.sample(["ring", "shuffle", "pairs", "Allreduce", "Bcast", "Reduce"],
                         chance.randint(1, 4))
    slow = (chance.choice(job.ranks), chance.choice(FUNCTIONS[:3]))
    every = chance.choice([1, 1, 3])
    for step in range(60):
        for rank in job.ranks:
            for name in FUNCTIONS[:3]:
                is_slow = (rank, name) == slow and step % every == 0
                job.work(rank, name, chance.uniform(950, 1050) + 5000 * every * is_slow)
        communicate(job, chance, chance.choice(ways))
    return {"rank": slow[0], "name": slow[1], "ways": ways}


def poll(job, chance, rank, ready):
    while job.now[rank] < ready:
        if chance.random() < 0.5:
            job.call(rank, "Test")
        job.span(rank, job.now[rank] + chance.randint(1, 30), chance.choice([WAITING, RUNNING]))


def use_requests(job, chance, way):
    sender, receiver = chance.sample(job.ranks, 2)
    if way == "polled receive":
        poll(job, chance, receiver, job.now[sender])
        job.receive(receiver, [job.send(sender)], chance.choice(["Test", "Recv"]))
    elif way == "large send":
        message = job.send(sender, "Isend", size=1 << 20)
        if chance.random() < 0.5:
            poll(job, chance, sender, job.now[receiver])
        job.call(sender, "Wait", job.now[receiver])
        job.receive(receiver, [message])
    elif way == "all to one":
        others = [rank for rank in job.ranks if rank != receiver]
        job.receive(receiver, [job.send(rank, "Isend") for rank in others], "Waitall")
    else:
        ready = job.collective("Iallreduce")
        for rank in job.ranks:
            job.call(rank, chance.choice(["Wait", "Waitall"]), ready)


def anything(job, chance):
    """All ways to communicate, on several nodes, with many equal times."""
    job.nodes = [rank * 7 // max(len(job.ranks), 7) for rank in job.ranks]
    job.latency *= chance.choice([0, 1])
    for _ in range(80):
        for rank in job.ranks:
            job.work(rank, chance.choice(FUNCTIONS[:3]), chance.choice([0, 10, 10, 20, 200]))
        if chance.random() < 0.4:
            use_requests(job, chance, chance.choice(
                ["polled receive", "large send", "all to one", "started collective"]))
        else:
            communicate(job, chance, chance.choice(
                ["ring", "shuffle", "pairs", "Barrier", "Allreduce", "Bcast", "Reduce", "Scan"]))


def damaged(job, chance):
    """The same with calls that are hidden or missing, and with calls that need each other."""
    anything(job, chance)
    for _ in range(3):
        first, second = chance.sample(job.ranks, 2)
        now = max(job.now)
        for rank in (first, second):
            job.call(rank, "Recv", now + 1)
        for rank, other in ((first, second), (second, first)):
            end = job.now[rank]
            job.call(rank, "Send")
            job.records.append(
                (end, f"3:0:1:{rank + 1}:1:{end}:{end}:0:1:{other + 1}:1:{now}:{end}:8:0"))

        job.span(first, job.now[first] + 10, chance.choice([HIDDEN, RUNNING, RUNNING]))
        anything(job, chance)

    job.records = [(time, line) for time, line in job.records
                   if ":50100004:" not in line or chance.random() < 0.99]


def simulate(pattern, seed, latency):
    chance = random.Random(seed)
    job = Job(chance.randint(3, 16) if pattern in (planted, anything, damaged) else 4, latency)
    facts = pattern(job, chance) or {}
    return job, {**facts, "seconds": job.finalize() / 1e6}


def main():
    patterns = (chain, kinds, turns, two_jobs, fences, scan, backlog, phases, many_functions,
                planted, anything, damaged)
    pattern = next(pattern for pattern in patterns if pattern.__name__ == sys.argv[1])
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0

    job, facts = simulate(pattern, seed, latency=5)
    job.write()
    facts["ideal_seconds"] = simulate(pattern, seed, latency=0)[1]["seconds"]
    print(json.dumps(facts))


main()
