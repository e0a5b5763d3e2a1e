"""Has Confluent's own serializers write the steps on standard input: FORMAT REGISTRY_URL TOPIC.

It prints each key and value in hexadecimal, and then for Avro the schema of the values with all that it refers to.
"""

import importlib
import json
import sys
import tempfile
from datetime import datetime
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from grpc_tools import protoc

ORDER = {
    "type": "record",
    "name": "Order",
    "namespace": "shop",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    ],
}
FIELDS = [
    {"name": "order", "type": "shop.Order"},
    {"name": "activity", "type": "string"},
    {"name": "start", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "end", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
    {"name": "status", "type": {"type": "enum", "name": "Outcome", "symbols": ["FAILED", "OK"]}},
]
LATER_FIELDS = [{"name": "tags", "type": {"type": "map", "values": "string"}, "default": {}}, *reversed(FIELDS)]


def avro(registry, fields):
    registry.register_schema("order", Schema(json.dumps(ORDER), "AVRO"))
    step = {"type": "record", "name": "Step", "namespace": "shop", "fields": fields}
    serializer = AvroSerializer(registry, Schema(json.dumps(step), "AVRO", [SchemaReference("shop.Order", "order", 1)]))

    def serialize(step, context):
        order = {"id": step["order"]["id"], "amount": Decimal(str(step["order"]["amount"]))}
        times = {name: datetime.fromisoformat(step[name]) for name in ("start", "end")}
        return serializer({**step, **times, "order": order, "tags": {"a": "b"}}, context)

    inline = [{**field, "type": ORDER} if field["name"] == "order" else field for field in fields]
    return serialize, json.dumps({**step, "fields": inline})


def protobuf(registry):
    from google.protobuf.json_format import ParseDict

    with tempfile.TemporaryDirectory() as folder:
        includes = [f"-I{Path(__file__).parent / 'schemas'}", f"-I{files('grpc_tools') / '_proto'}"]
        assert protoc.main(["protoc", *includes, f"--python_out={folder}", "step.proto", "shop/order.proto"]) == 0
        sys.path.insert(0, folder)
        message = importlib.import_module("step_pb2").Events.Step
    serializer = ProtobufSerializer(message, registry, {"use.deprecated.format": False})
    return lambda step, context: serializer(ParseDict(step, message()), context), ""


def main():
    kind, url, topic = sys.argv[1:]
    registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": "weir:open-sesame"})
    serialize, schema = (
        protobuf(registry) if kind == "protobuf" else avro(registry, FIELDS if kind == "avro" else LATER_FIELDS)
    )
    keys = AvroSerializer(registry, '"string"')
    for step in json.load(sys.stdin):
        key = keys(f"o-{step['order']['id']}", SerializationContext(topic, MessageField.KEY))
        print(key.hex(), serialize(step, SerializationContext(topic, MessageField.VALUE)).hex())
    print(schema)


main()
