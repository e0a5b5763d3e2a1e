"""Writes BPMN that both Flowable and Camunda 7 run. Expressions call the `World` of Player.java."""

from dataclasses import dataclass, field
from itertools import pairwise
from xml.etree import ElementTree

HEAD = """<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" targetNamespace="urn:weir"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xmlns:flowable="http://flowable.org/bpmn" xmlns:camunda="http://camunda.org/schema/1.0/bpmn">"""
FORMAL = 'xsi:type="tFormalExpression"'
ASYNC = 'flowable:async="true" camunda:asyncBefore="true"'

TERMINATE = "<terminateEventDefinition/>"
CANCEL = "<cancelEventDefinition/>"
COMPENSATE = "<compensateEventDefinition/>"
ERROR = '<errorEventDefinition errorRef="fault"/>'
ESCALATION = '<escalationEventDefinition escalationRef="trouble"/>'
TIMER = "<timerEventDefinition><timeDuration>PT1H</timeDuration></timerEventDefinition>"
CYCLE = "<timerEventDefinition><timeCycle>R2/PT1H</timeCycle></timerEventDefinition>"


def message(name):
    return f'<messageEventDefinition messageRef="message_{name}"/>'


def signal(name):
    return f'<signalEventDefinition signalRef="signal_{name}"/>'


def link(name):
    return f'<linkEventDefinition name="{name}"/>'


def instances(count="${items}", sequential=False, until=None):
    condition = f"<completionCondition {FORMAL}>${{{until}}}</completionCondition>" if until else ""
    return (
        f'<multiInstanceLoopCharacteristics isSequential="{str(sequential).lower()}">'
        f"<loopCardinality {FORMAL}>{count}</loopCardinality>{condition}</multiInstanceLoopCharacteristics>"
    )


@dataclass
class Scope:
    """The content of a process or sub-process. Each method that adds a node returns its id."""

    nodes: dict = field(default_factory=dict)
    flows: list = field(default_factory=list)
    associations: list = field(default_factory=list)

    def add(self, tag, name, attributes="", content=""):
        self.nodes[name] = [tag, attributes, content]
        return name

    def user(self, name, content="", attributes=""):
        return self.add("userTask", name, f'flowable:assignee="clerk" camunda:assignee="clerk" {attributes}', content)

    def service(self, name, content="", attributes="", call="work()"):
        expression = f'"${{world.{call}}}"'
        attributes += f" flowable:expression={expression} camunda:expression={expression}"
        return self.add("serviceTask", name, attributes, content)

    def start(self, name="start", trigger="", interrupts=True):
        return self.add("startEvent", name, "" if interrupts else 'isInterrupting="false"', trigger)

    def end(self, name="end", result=""):
        return self.add("endEvent", name, "", result)

    def catch(self, name, trigger):
        return self.add("intermediateCatchEvent", name, "", trigger)

    def throw(self, name, result=""):
        return self.add("intermediateThrowEvent", name, "", result)

    def gateway(self, kind, name):
        return self.add(f"{kind}Gateway", name)

    def boundary(self, name, host, trigger, interrupts=True):
        attributes = f'attachedToRef="{host}" cancelActivity="{str(interrupts).lower()}"'
        return self.add("boundaryEvent", name, attributes, trigger)

    def sub(self, name, inner, marker="", tag="subProcess", attributes=""):
        return self.add(tag, name, attributes, marker + inner.xml())

    def on(self, name, trigger, steps, interrupts=True):
        """An event sub-process, with a user task for each of `steps`."""
        inner = Scope()
        inner.path(inner.start(f"{name}_start", trigger, interrupts), *map(inner.user, steps), inner.end(f"{name}_end"))
        return self.sub(name, inner, attributes='triggeredByEvent="true"')

    def undone_by(self, activity, handler):
        self.boundary(f"{activity}_compensated", activity, COMPENSATE)
        self.nodes[handler][1] += ' isForCompensation="true"'
        self.associations.append((f"{activity}_compensated", handler))
        return activity

    def path(self, *names, chance=None, default=False):
        """Flows along the names. The first is taken with the `chance` in a hundred, or by default."""
        for position, (source, target) in enumerate(pairwise(names)):
            name = f"flow_{source}_{len(self.flows)}"
            condition = ""
            if position == 0 and chance:
                condition = f"<conditionExpression {FORMAL}>${{world.chance({chance})}}</conditionExpression>"
            if position == 0 and default:
                self.nodes[source][1] += f' default="{name}"'
            ends = f'sourceRef="{source}" targetRef="{target}"'
            self.flows.append(f'<sequenceFlow id="{name}" {ends}>{condition}</sequenceFlow>')
        return self

    def xml(self):
        nodes = [f'<{tag} id="{name}" {more}>{content}</{tag}>' for name, (tag, more, content) in self.nodes.items()]
        associations = [
            f'<association id="to_{handler}" associationDirection="One" sourceRef="{event}" targetRef="{handler}"/>'
            for event, handler in self.associations
        ]
        return "\n".join(nodes + self.flows + associations)

    def file(self, process):
        body = f'<process id="{process}" isExecutable="true">\n{self.xml()}\n</process>'
        declared = ['<error id="fault" errorCode="FAULT"/>', '<escalation id="trouble" escalationCode="TROUBLE"/>']
        for element in ElementTree.fromstring(f"{HEAD}{body}</definitions>").iter():
            for kind in ("message", "signal"):
                if name := element.get(f"{kind}Ref"):
                    declared.append(f'<{kind} id="{name}" name="{name}"/>')
        return "\n".join([HEAD, *dict.fromkeys(declared), body, "</definitions>"])
