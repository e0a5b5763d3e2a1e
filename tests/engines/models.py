"""A model for each BPMN element, and a few realistic ones. Usage: models.py ENGINE FOLDER

A task whose id begins with `maybe` can be left out, repeated or moved without breaking its model, or is in a region that
is checked loosely. Any damage to another task must be found.
"""

import sys
from pathlib import Path

from bpmn import (
    ASYNC,
    CANCEL,
    COMPENSATE,
    CYCLE,
    ERROR,
    ESCALATION,
    TERMINATE,
    TIMER,
    Scope,
    instances,
    link,
    message,
    signal,
)

MODELS = {}


def model(build):
    MODELS[build.__name__] = build
    return build


def frame(p, *names):
    """Puts nodes between a first and a last task."""
    return p.path(p.start(), p.user("first"), *names, p.user("last"), p.end())


def line(name, *steps):
    """A sub-process's content: user tasks in a row."""
    inner = Scope()
    return inner.path(inner.start(f"{name}_start"), *map(inner.user, steps), inner.end(f"{name}_end"))


def fork(name, *steps, kind="parallel"):
    """A sub-process's content: user tasks side by side."""
    inner = Scope()
    inner.path(inner.start(f"{name}_start"), split := inner.gateway(kind, f"{name}_split"))
    inner.path(join := inner.gateway(kind, f"{name}_join"), inner.end(f"{name}_end"))
    for step in steps:
        is_first = step == steps[0]
        options = {} if kind == "parallel" else {"default": is_first, "chance": None if is_first else 60}
        inner.path(split, inner.user(step), join, **options)
    return inner


def around(p, split, join):
    p.path(p.start(), p.user("first"), split)
    p.path(join, p.user("last"), p.end())


@model
def tasks(p):
    quick = [p.add("manualTask", f"manual{number}") for number in range(6)]
    worker = 'flowable:type="external-worker" flowable:topic="${execution.processInstanceId}"'
    external = p.add("serviceTask", "external", f'{worker} camunda:type="external" camunda:topic="work"')
    send = p.add("task", "plain")
    frame(
        p,
        p.service("service"),
        *quick,
        p.service("later", attributes=ASYNC),
        p.add("receiveTask", "receive"),
        external,
        send,
    )


@model
def failing(p):
    frame(p, p.service("charge", attributes=ASYNC, call="failOnce(execution.processInstanceId)"))


@model
def raised(p):
    expression = "\"${execution.setVariable('amount', 9000)}\""
    attributes = f"flowable:expression={expression} camunda:expression={expression} {ASYNC}"
    frame(p, p.add("serviceTask", "raise", attributes))


@model
def exclusive(p):
    around(p, split := p.gateway("exclusive", "split"), join := p.gateway("exclusive", "join"))
    p.path(split, p.user("a"), join, chance=50)
    p.path(split, p.service("b"), join, default=True)


@model
def loop(p):
    around(p, merge := p.gateway("exclusive", "merge"), p.gateway("exclusive", "out"))
    p.path(merge, p.user("a"), p.service("b"), again := p.gateway("exclusive", "again"))
    p.path(again, merge, chance=50)
    p.path(again, "out", default=True)


@model
def parallel(p):
    around(p, split := p.gateway("parallel", "split"), join := p.gateway("parallel", "join"))
    p.path(split, p.user("a"), p.service("b", attributes=ASYNC), join)
    p.path(split, p.service("c"), p.user("d"), join)


@model
def inclusive(p):
    around(p, split := p.gateway("inclusive", "split"), join := p.gateway("inclusive", "join"))
    p.path(split, p.user("a"), p.user("a2"), join, chance=60)
    p.path(split, p.service("b", attributes=ASYNC), p.user("b2"), join, chance=60)
    p.path(split, p.user("c"), p.user("c2"), join, default=True)


@model
def conditional_flows(p):
    p.path(p.start(), p.user("first"))
    p.path("first", p.user("a"), p.end("a_end"), chance=60)
    p.path("first", p.service("b", attributes=ASYNC), p.end("b_end"), chance=60)
    p.path("first", p.user("c"), p.end("c_end"), default=True)


@model
def event_gateway(p):
    around(p, wait := p.gateway("eventBased", "wait"), join := p.gateway("exclusive", "join"))
    p.path(wait, p.catch("paid", message("paid")), p.service("a"), join)
    p.path(wait, p.catch("too_late", TIMER), p.user("b"), join)
    p.path(wait, p.catch("recalled", signal("recall")), p.user("c"), join)


@model
def events(p):
    frame(p, p.catch("told", message("told")), p.user("a"), p.throw("noted"), p.catch("waited", TIMER))


@model
def links(p):
    p.path(p.start(), p.user("first"), p.throw("go", link("over")))
    p.path(p.catch("come", link("over")), p.user("last"), p.end())


@model
def sub_process(p):
    frame(p, p.sub("inner", fork("inner", "a", "b")))


@model
def call(p):
    frame(p, p.add("callActivity", "maybe_call", 'calledElement="a_callee"'))
    p.path(p.boundary("timeout", "maybe_call", TIMER), p.user("handle"), p.end("given_up"))


@model
def a_callee(p):
    frame(p)


@model
def boundary_interrupting(p):
    frame(p, p.user("a"))
    p.path(p.boundary("timeout", "a", TIMER), p.service("handle", attributes=ASYNC), p.end("given_up"))
    p.path(p.boundary("withdrawn", "a", message("withdrawn")), p.user("refund"), "last")


@model
def boundary_non_interrupting(p):
    frame(p, p.user("a"))
    p.path(p.boundary("daily", "a", CYCLE, False), p.service("remind", attributes=ASYNC), p.end("reminded"))
    p.path(p.boundary("asked", "a", message("asked"), False), p.user("answer"), p.end("answered"))


@model
def boundary_on_sub_process(p):
    frame(p, p.sub("inner", fork("inner", "a", "b")))
    p.path(p.boundary("recalled", "inner", signal("recall")), p.user("handle"), p.end("given_up"))


def throwing(name, result, onwards=False):
    """A sub-process's content, which may throw while another task is running."""
    inner = Scope()
    inner.path(inner.start(f"{name}_start"), split := inner.gateway("parallel", f"{name}_split"))
    inner.path(split, inner.user("beside"), inner.end("beside_end"))
    inner.path(split, inner.user("check"), choice := inner.gateway("exclusive", f"{name}_choice"))
    inner.path(choice, inner.end("fine"), default=True)
    if onwards:
        return inner.path(choice, inner.throw("thrown", result), inner.user("go_on"), inner.end("went_on"), chance=60)
    return inner.path(choice, inner.end("thrown", result), chance=60)


@model
def error_end(p):
    frame(p, p.sub("inner", throwing("inner", ERROR)))
    p.path(p.boundary("caught", "inner", ERROR), p.user("handle"), p.end("given_up"))


@model
def error_from_code(p):
    inner = throwing("inner", ERROR)
    inner.service("beside", attributes=ASYNC, call="mayThrow('FAULT')")
    frame(p, p.service("maybe_charge", call="mayThrow('FAULT')"), p.sub("inner", inner))
    p.path(p.boundary("refused", "maybe_charge", ERROR), p.user("decline"), p.end("declined"))
    p.path(p.boundary("caught", "inner", ERROR), p.user("handle"), p.end("given_up"))


@model
def escalation(p):
    frame(p, p.sub("inner", throwing("inner", ESCALATION, onwards=True)))
    p.path(p.boundary("caught", "inner", ESCALATION, False), p.user("handle"), p.end("handled"))


@model
def escalation_interrupting(p):
    frame(p, p.sub("inner", throwing("inner", ESCALATION)))
    p.path(p.boundary("caught", "inner", ESCALATION), p.user("handle"), p.end("handled"))


@model
def terminate(p):
    inner = throwing("process", TERMINATE)
    p.nodes, p.flows = inner.nodes, inner.flows


@model
def terminate_sub_process(p):
    frame(p, p.sub("inner", throwing("inner", TERMINATE)))


@model
def event_sub_process_interrupting(p):
    frame(p, p.user("a"))
    p.on("withdrawal", message("withdrawn"), ["refund"])
    p.on("timeout", TIMER, ["apologise"])


@model
def event_sub_process_non_interrupting(p):
    inner = line("inner", "a", "b")
    inner.on("question", message("asked"), ["look_up", "answer"], interrupts=False)
    frame(p, p.sub("inner", inner))
    p.on("recall", signal("recall"), ["warn"], interrupts=False)


@model
def event_sub_process_error(p):
    inner = throwing("inner", ERROR)
    inner.on("recovery", ERROR, ["handle"])
    frame(p, p.sub("inner", inner))


@model
def event_sub_process_escalation(p):
    frame(p, p.sub("inner", throwing("inner", ESCALATION, onwards=True)))
    p.on("manager", ESCALATION, ["handle"], interrupts=False)


@model
def multi_instance_tasks(p):
    counted = [p.user("three", instances("3")), p.service("two", instances("2", sequential=True))]
    varying = [p.user("maybe_each", instances()), p.user("maybe_in_turn", instances(sequential=True))]
    frame(p, *counted, *varying, p.user("maybe_quorum", instances("3", until="nrOfCompletedInstances == 2")))


@model
def multi_instance_sub_process(p):
    frame(p, p.sub("each", line("each", "a", "b"), instances()))


@model
def multi_instance_nested(p):
    inner = Scope()
    nested = [
        inner.sub("both", fork("both", "maybe_a", "maybe_b")),
        inner.sub("some", fork("some", "maybe_c", "maybe_d", "maybe_e", kind="inclusive")),
    ]
    inner.path(inner.start("each_start"), *nested, inner.end("each_end"))
    frame(p, p.sub("each", inner, instances("2")))


@model
def ad_hoc(p):
    inner = Scope()
    inner.user("maybe_call")
    inner.user("maybe_write")
    content = inner.xml() + "<completionCondition>${world.chance(40)}</completionCondition>"
    frame(p, p.add("adHocSubProcess", "adhoc", 'ordering="Parallel"', content))


@model
def compensation(p):
    hotel = p.undone_by(p.user("hotel"), p.service("maybe_undo_hotel"))
    flight = p.undone_by(p.service("flight"), p.user("maybe_undo_flight"))
    frame(p, hotel, flight, choice := p.gateway("exclusive", "choice"))
    p.nodes[choice][1] += f' default="flow_{choice}_4"'
    p.path(choice, p.throw("undo", COMPENSATE), p.user("apologise"), p.end("undone"), chance=60)


@model
def transaction(p):
    inner = Scope()
    book = inner.undone_by(inner.user("book"), inner.user("maybe_undo"))
    inner.path(inner.start("inner_start"), book, inner.user("pay"), choice := inner.gateway("exclusive", "choice"))
    inner.path(choice, inner.end("committed"), default=True)
    inner.path(choice, inner.end("rolled_back", CANCEL), chance=60)
    frame(p, p.sub("inner", inner, tag="transaction"))
    p.path(p.boundary("cancelled", "inner", CANCEL), p.user("apologise"), p.end("given_up"))


@model
def order(p):
    """Stock and payment side by side, a parcel for each item, and a customer who may withdraw."""
    payment = Scope()
    charge = payment.service("maybe_charge", attributes=ASYNC, call="mayThrow('FAULT')")
    payment.path(payment.start("payment_start"), charge, payment.service("book"), payment.end("paid"))
    p.path(p.start(), p.service("validate"), split := p.gateway("parallel", "split"))
    p.path(split, p.service("reserve", attributes=ASYNC), join := p.gateway("parallel", "join"))
    p.path(split, p.sub("payment", payment), join)
    p.path(p.boundary("declined", "payment", ERROR), p.user("call_customer"), p.end("lost", TERMINATE))
    p.path(join, p.sub("parcels", line("parcel", "pick", "pack"), instances()), p.user("invoice"), p.end())
    p.on("withdrawal", message("withdrawn"), ["refund"])


@model
def expense(p):
    """An approval with reminders, an escalation and rework."""
    p.path(p.start(), p.user("submit"), p.user("approve"), verdict := p.gateway("exclusive", "verdict"))
    p.path(p.boundary("daily", "approve", CYCLE, False), p.service("remind"), p.end("reminded"))
    p.path(p.boundary("overdue", "approve", TIMER), p.user("escalate"), verdict)
    p.path(verdict, p.user("rework"), "approve", chance=30)
    p.path(verdict, p.service("pay", attributes=ASYNC), p.end(), default=True)


@model
def claim(p):
    """Such checks as the claim needs, then an offer that the claimant may accept."""
    checks = p.sub("checks", fork("checks", "maybe_desk", "maybe_expert", "maybe_police", kind="inclusive"))
    p.path(p.start(), p.user("register"), checks, p.service("offer"), wait := p.gateway("eventBased", "wait"))
    p.path(wait, p.catch("accepted", message("accepted")), p.service("settle"), p.end())
    p.path(wait, p.catch("silence", TIMER), p.user("close"), p.end("closed"))
    p.on("document", message("document"), ["file"], interrupts=False)


# What an engine does not have.
LACKING = {"flowable": ["links"], "camunda7": ["ad_hoc"]}


def main(engine, folder):
    Path(folder).mkdir()
    for name, build in MODELS.items():
        if name not in LACKING[engine]:
            build(process := Scope())
            Path(folder, f"{name}.1.bpmn").write_text(process.file(name))
    for version, steps in enumerate([["a", "b"], ["b", "c", "a"]], 1):
        frame(process := Scope(), *map(process.user, steps))
        Path(folder, f"versioned.{version}.bpmn").write_text(process.file("versioned"))


if __name__ == "__main__":
    main(*sys.argv[1:])
