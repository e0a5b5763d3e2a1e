"""A Kafka source of weir's settings as one of Spark's own, and how far that has read."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pyspark.sql.streaming.listener import SourceProgress

from .._native import Error

# The properties of librdkafka that Java's client knows under these names.
_RENAMED = {
    "security.protocol": "security.protocol",
    "sasl.mechanism": "sasl.mechanism",
    "sasl.mechanisms": "sasl.mechanism",
    "ssl.ca.location": "ssl.truststore.location",
}
_LOGIN_MODULES = {"PLAIN": "plain.PlainLoginModule", "SCRAM": "scram.ScramLoginModule"}


def options(name: str, source: Mapping[str, Any], given: Mapping[str, str]) -> dict[str, str]:
    """`given` are properties of Java's client, which stand in for what cannot be translated."""
    start = source["from"]
    chosen = {
        "kafka.bootstrap.servers": source["brokers"],
        "kafka.isolation.level": "read_committed",
        "includeHeaders": "true",
        **_subscription(source["topics"]),
    }
    if isinstance(start, str):
        chosen["startingOffsets"] = start
    else:
        chosen |= {"startingTimestamp": str(start), "startingOffsetsByTimestampStrategy": "latest"}
    properties = _java_properties(name, dict(source["properties"]), bool(given)) | dict(given)
    return chosen | {f"kafka.{key}": value for key, value in properties.items()}


def lag(progress: SourceProgress) -> dict[str, int]:
    """The unread messages of each partition, from a source's progress."""
    read, latest = (json.loads(progress.json)[name] or {} for name in ("endOffset", "latestOffset"))
    return {
        f"{topic}[{partition}]": max(0, latest.get(topic, {}).get(partition, 0) - offset)
        for topic, offsets in read.items()
        for partition, offset in offsets.items()
    }


def _subscription(topics: list[str]) -> dict[str, str]:
    if not any(re.search(r"^\^|[*?]", topic) for topic in topics):
        return {"subscribe": ",".join(topics)}

    def pattern(topic: str) -> str:
        return topic + ".*" if topic.startswith("^") else re.escape(topic).replace(r"\*", ".*").replace(r"\?", ".")

    return {"subscribePattern": "|".join(f"(?:{pattern(topic)})" for topic in topics)}


def _java_properties(name: str, own: dict[str, str], has_others: bool) -> dict[str, str]:
    java = {_RENAMED[key]: own.pop(key) for key in _RENAMED if key in own}
    if "security.protocol" in java:
        java["security.protocol"] = java["security.protocol"].upper()
    if "ssl.truststore.location" in java:
        java["ssl.truststore.type"] = "PEM"
    module = _LOGIN_MODULES.get(java.get("sasl.mechanism", "").split("-")[0])
    if module and {"sasl.username", "sasl.password"} <= own.keys():
        user, password = (re.sub(r'(["\\])', r"\\\1", own.pop(f"sasl.{key}")) for key in ("username", "password"))
        login = f'org.apache.kafka.common.security.{module} required username="{user}" password="{password}";'
        java["sasl.jaas.config"] = login
    untranslated = [key for key in own if key.startswith(("sasl.", "ssl."))]
    if untranslated and not has_others:
        raise Error(
            f"sources.{name}: Spark's Kafka client has no {untranslated[0]}; give its own with --kafka NAME=VALUE"
        )
    return java
