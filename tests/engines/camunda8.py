"""A mock of Camunda 8's REST API. Usage: camunda8.py PORT JAR CLUSTER

The engine's licence keeps it out of the tests. So each request and reply is checked against the API description that
Camunda publishes in JAR. CLUSTER is a JSON file with the items of each kind. Clients log in with OAuth.
"""

import json
import re
import sys
import zipfile
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import jsonschema
import yaml

PORT, JAR, CLUSTER = sys.argv[1:]
API = yaml.safe_load(zipfile.ZipFile(JAR).read("rest-api.yaml"))
CLIENT = {"grant_type": "client_credentials", "client_id": "weir", "client_secret": "sesame", "audience": "zeebe"}
# A server may give fewer items than were asked for.
PAGE = 3


def resolved(schema):
    while "$ref" in schema:
        schema = API["components"]["schemas"][schema["$ref"].rsplit("/", 1)[1]]
    return schema


def strict(schema):
    """The schema with its parts joined, and with no room for a field that it does not name."""
    schema = dict(resolved(schema))
    for part in map(strict, schema.pop("allOf", [])):
        properties = part.get("properties", {}) | schema.get("properties", {})
        schema = part | schema | ({"properties": properties} if properties else {})
    if "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if "anyOf" in schema:
        schema["anyOf"] = list(map(strict, schema["anyOf"]))
    if "items" in schema:
        schema["items"] = strict(schema["items"])
    if "properties" in schema:
        schema["properties"] = {name: strict(part) for name, part in schema["properties"].items()}
        schema["additionalProperties"] = False
    return schema


def operation(method, path):
    for template, operations in API["paths"].items():
        if method in operations and re.fullmatch("/v2" + re.sub(r"{\w+}", r"\\d+", template), path):
            return operations[method]
    raise LookupError(f"the API has no {method} {path}")


def search(items, query):
    [(field, condition)] = query["filter"].items()
    [sort] = query["sort"]
    since = datetime.fromisoformat(condition["$gte"])
    found = [item for item in items if field in item and datetime.fromisoformat(item[field]) >= since]
    found.sort(key=lambda item: item[sort["field"]])
    first = int(query["page"].get("after", "0000"))
    page = found[first : first + min(PAGE, query["page"]["limit"])]
    cursor = {"endCursor": f"{first + len(page):04}"} if page else {}
    return {"items": page, "page": {"totalItems": len(found), **cursor}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.serve("get")

    def do_POST(self):
        self.serve("post")

    def serve(self, method):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/token" and dict(parse_qsl(body.decode())) == CLIENT:
            self.reply(200, {"access_token": "granted", "expires_in": 300})
        elif self.headers.get("authorization") != "Bearer granted":
            self.reply(401, {"detail": "who are you?"})
        else:
            try:
                self.reply(200, self.answer(operation(method, self.path), body))
            except (LookupError, jsonschema.ValidationError) as error:
                self.reply(400, {"detail": str(error)[:500]})

    def answer(self, described, body):
        cluster = json.loads(Path(CLUSTER).read_text())
        _, _, kind, key, *rest = self.path.split("/")
        [(media_type, promised)] = described["responses"]["200"]["content"].items()
        if self.headers["accept"] not in (media_type, "*/*"):
            raise LookupError(f"the reply is {media_type}")
        if key == "search":
            query = json.loads(body)
            jsonschema.validate(query, strict(described["requestBody"]["content"]["application/json"]["schema"]))
            reply = search(cluster[kind], query)
        else:
            reply = cluster["models" if rest else kind][key]
        jsonschema.validate(reply, strict(promised["schema"]))
        return reply

    def reply(self, status, content):
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
