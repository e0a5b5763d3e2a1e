"""Random nested models. Usage: generate.py FIRST_SEED COUNT FOLDER"""

import random
import sys
from itertools import count
from pathlib import Path

from bpmn import ASYNC, CYCLE, ERROR, ESCALATION, TERMINATE, TIMER, Scope, instances, message, signal

DEPTH = 3


class Generator:
    """Each block has one way in and one way on, and returns the nodes at both."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = count()
        self.runs_overlap = False

    def name(self, kind):
        return f"{kind}{next(self.numbers)}"

    def content(self, depth, throwable, is_process=False):
        """`throwable` is what an enclosing scope catches."""
        scope = Scope()
        listeners = []
        if self.random.random() < 0.25:
            trigger = self.random.choice([self.outside_event(), ERROR, ESCALATION])
            listeners = [trigger] if trigger in (ERROR, ESCALATION) else []
            interrupts = trigger == ERROR or self.random.random() < 0.5
            scope.on(self.name("handler"), trigger, [self.name("handle")], interrupts)
        first, last = self.sequence(scope, depth, throwable + listeners)
        # A first wait keeps an instance from ending before it can be played.
        scope.path(scope.start(self.name("start")), *([scope.user(self.name("user"))] if is_process else []), first)
        return scope.path(last, scope.end(self.name("end")))

    def outside_event(self):
        return self.random.choice([TIMER, message(self.name("m")), signal(self.name("s"))])

    def block(self, scope, depth, throwable):
        compound = [self.sequence, self.choice, self.parallel, self.inclusive, self.loop, self.race, self.sub_process]
        kinds = [self.task] * 3 + [self.event] + (compound + [self.sub_process, self.way_out]) * (depth > 0)
        return self.random.choice(kinds)(scope, depth - 1, throwable)

    def task(self, scope, depth, throwable):
        marker = self.marker() if self.random.random() < 0.15 else ""
        if self.random.random() < 0.5:
            return self.with_boundary(scope, scope.user(self.name("user"), marker), self.outside_event(), depth)
        call = "mayThrow('FAULT')" if ERROR in throwable and self.random.random() < 0.3 else "work()"
        return (scope.service(self.name("service"), marker, self.random.choice(["", ASYNC]), call),) * 2

    def marker(self):
        return instances(self.random.choice(["2", "${items}"]), sequential=self.random.random() < 0.5)

    def event(self, scope, _depth, _throwable):
        return (scope.catch(self.name("wait"), self.outside_event()),) * 2

    def sequence(self, scope, depth, throwable):
        first, second = (self.block(scope, depth, throwable) for _ in range(2))
        scope.path(first[1], second[0])
        return first[0], second[1]

    def branches(self, kind, scope, depth, throwable):
        split, join = (scope.gateway(kind, self.name(kind)) for _ in range(2))
        for number in range(self.random.randint(2, 3)):
            first, last = self.block(scope, depth, throwable)
            is_default = number == 0 and kind != "parallel"
            scope.path(split, first, default=is_default, chance=None if is_default or kind == "parallel" else 55)
            scope.path(last, join)
        return split, join

    def choice(self, *arguments):
        return self.branches("exclusive", *arguments)

    def parallel(self, *arguments):
        # Engines let a parallel join go on with two tokens of one flow, which is a true violation.
        return self.branches("exclusive" if self.runs_overlap else "parallel", *arguments)

    def inclusive(self, *arguments):
        return self.branches("inclusive", *arguments)

    def loop(self, scope, depth, throwable):
        merge, again, out = (scope.gateway("exclusive", self.name("loop")) for _ in range(3))
        first, last = self.block(scope, depth, throwable)
        scope.path(merge, first).path(last, again).path(again, merge, chance=35).path(again, out, default=True)
        return merge, out

    def race(self, scope, depth, throwable):
        wait, merge = scope.gateway("eventBased", self.name("race")), scope.gateway("exclusive", self.name("merge"))
        for trigger in (TIMER, message(self.name("m"))):
            first, last = self.block(scope, depth, throwable)
            scope.path(wait, scope.catch(self.name("wait"), trigger), first).path(last, merge)
        return wait, merge

    def sub_process(self, scope, depth, throwable):
        trigger = self.random.choice([self.outside_event(), ERROR, ESCALATION])
        is_thrown = trigger in (ERROR, ESCALATION)
        inner = self.content(depth, throwable + [trigger] * is_thrown)
        marker = self.marker() if self.random.random() < 0.3 else ""
        node = scope.sub(self.name("sub"), inner, marker)
        # When an event sub-process catches an error from these instances, Flowable leaves their boundary events armed.
        if marker and ERROR in throwable and not is_thrown:
            return node, node
        return self.with_boundary(scope, node, trigger, depth, is_certain=is_thrown)

    def way_out(self, scope, _depth, throwable):
        choice, onwards = (scope.gateway("exclusive", self.name("way")) for _ in range(2))
        result = self.random.choice([TERMINATE, *throwable])
        if result == ESCALATION:
            scope.path(choice, scope.throw(self.name("throw"), result), onwards, chance=40)
        else:
            scope.path(choice, scope.end(self.name("throw"), result), chance=25)
        scope.path(choice, onwards, default=True)
        return choice, onwards

    def with_boundary(self, scope, host, trigger, depth, is_certain=False):
        if not is_certain and self.random.random() < 0.6:
            return host, host
        interrupts = trigger == ERROR or self.random.random() < 0.6
        event = scope.boundary(
            self.name("on"), host, CYCLE if trigger == TIMER and not interrupts else trigger, interrupts
        )
        outer, self.runs_overlap = self.runs_overlap, self.runs_overlap or not interrupts
        first, last = self.block(scope, min(depth, 1), [])
        self.runs_overlap = outer
        scope.path(event, first)
        if not interrupts:
            scope.path(last, scope.end(self.name("end")))
            return host, host
        merge = scope.gateway("exclusive", self.name("merge"))
        scope.path(host, merge).path(last, merge)
        return host, merge


def main(first, number, folder):
    Path(folder).mkdir()
    for seed in range(int(first), int(first) + int(number)):
        process = Generator(seed).content(DEPTH, [], is_process=True)
        Path(folder, f"random{seed}.1.bpmn").write_text(process.file(f"random{seed}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
