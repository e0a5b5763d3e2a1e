"""A small shop on Flask and PostgreSQL, and its customers: shop.py CONNECTION [--fixed] [--serve] [--steady].

It has no tracing code: run it under `opentelemetry-instrument`. It ends when the customers are done. With `--serve` it
has none: it prints its URL, and serves until its input closes. Its two races:

- `restock` reads a quantity and writes it back, which loses an order that comes between. A later `audit` notices.
- `sign_up` looks for a name and then inserts it, so the second of two that come together fails.

Everything else collides harmlessly, and any request may fail by itself now and then, unless it is `--steady`.
"""

import http.client
import itertools
import logging
import random
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import flask
import psycopg2
import sqlalchemy
from werkzeug.serving import make_server

IS_FIXED = "--fixed" in sys.argv
SKUS = [f"sku-{number}" for number in range(60)]
GAP_SECONDS = 0.05
ROUNDS = 120
# In one round of this many, two requests are sent to meet.
RACE_EVERY = 12
# On a busy machine they often miss, so the customers stay until each race has struck this often.
STRIKES = 9

app = flask.Flask("shop")
database = sqlalchemy.create_engine(
    "postgresql+psycopg2://", creator=lambda: psycopg2.connect(sys.argv[1]), pool_size=12
)
requests = itertools.count(1)
failed_paths = []


def run(connection, statement, **values):
    return connection.execute(sqlalchemy.text(statement), values)


def reply(**fields):
    return {**fields, "at": datetime.now(UTC).isoformat(), "request": str(uuid.uuid4())}


@app.before_request
def fail_now_and_then():
    if next(requests) % 211 == 0 and "--steady" not in sys.argv:
        flask.abort(503)


@app.post("/products")
def add_product():
    sku = uuid.uuid4().hex
    with database.begin() as connection:
        statement = "INSERT INTO stock VALUES (:sku, 0, :name) ON CONFLICT DO NOTHING"
        is_new = run(connection, statement, sku=sku, name=flask.request.json["name"]).rowcount
    return (reply(sku=sku), 201) if is_new else ("the name is taken", 409)


@app.put("/products/<sku>")
def put_product(sku):
    with database.begin() as connection:
        run(connection, "INSERT INTO stock VALUES (:sku, 0) ON CONFLICT DO NOTHING", sku=sku)
    return reply(sku=sku)


@app.get("/products/<sku>")
def product(sku):
    with database.begin() as connection:
        return reply(quantity=run(connection, "SELECT quantity FROM stock WHERE sku = :sku", sku=sku).scalar())


@app.post("/products/<sku>/likes")
def like(sku):
    with database.begin() as connection:
        run(connection, "INSERT INTO likes VALUES (:sku)", sku=sku)
    return "liked"


@app.post("/products/<sku>/orders")
def order(sku):
    with database.begin() as connection:
        run(connection, "UPDATE stock SET quantity = quantity - 1 WHERE sku = :sku", sku=sku)
        run(connection, "INSERT INTO movements VALUES (:sku, -1)", sku=sku)
    return reply(order=str(uuid.uuid4()))


@app.post("/products/<sku>/restock")
def restock(sku):
    lock = "FOR UPDATE" if IS_FIXED else ""
    with database.begin() as connection:
        quantity = run(connection, f"SELECT quantity FROM stock WHERE sku = :sku {lock}", sku=sku).scalar()
        time.sleep(GAP_SECONDS)
        run(connection, "UPDATE stock SET quantity = :quantity WHERE sku = :sku", sku=sku, quantity=quantity + 10)
        run(connection, "INSERT INTO movements VALUES (:sku, 10)", sku=sku)
    return reply(added=10)


@app.get("/products/<sku>/audit")
def audit(sku):
    moved = "SELECT coalesce(sum(change), 0) FROM movements WHERE sku = :sku"
    with database.begin() as connection:
        surplus = run(connection, f"SELECT quantity - ({moved}) FROM stock WHERE sku = :sku", sku=sku).scalar()
        if surplus:
            run(connection, "INSERT INTO movements VALUES (:sku, :surplus)", sku=sku, surplus=surplus)
    return ("the books do not balance", 500) if surplus else reply(surplus=0)


@app.post("/users/<username>")
def sign_up(username):
    unless_taken = "ON CONFLICT DO NOTHING" if IS_FIXED else ""
    with database.begin() as connection:
        if run(connection, "SELECT 1 FROM users WHERE name = :name", name=username).scalar():
            return "taken", 409
        time.sleep(GAP_SECONDS)
        is_new = run(connection, f"INSERT INTO users VALUES (:name) {unless_taken}", name=username).rowcount
    return (reply(user=str(uuid.uuid4())), 201) if is_new else ("taken", 409)


def create_tables():
    with psycopg2.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
        cursor.execute("""DROP TABLE IF EXISTS stock, movements, likes, users;
            CREATE TABLE stock (sku text PRIMARY KEY, quantity int, name text UNIQUE);
            CREATE TABLE movements (sku text, change int);
            CREATE TABLE likes (sku text);
            CREATE TABLE users (name text PRIMARY KEY)""")
        cursor.execute("INSERT INTO stock SELECT unnest(%s), 0", [SKUS])


def send(port, method, *paths):
    for path in paths:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path)
        response = connection.getresponse()
        response.read()
        if response.status == 500:
            failed_paths.append(path)
        connection.close()


def has_raced_enough():
    return IS_FIXED or all(sum(part in path for path in failed_paths) >= STRIKES for part in ["/users/", "/audit"])


def customers(port):
    """Only one request at a time restocks or audits, so those never race with themselves."""
    rng = random.Random(1)

    def some(count, action=""):
        return [f"/products/{rng.choice(SKUS)}{action}" for _ in range(count)]

    with ThreadPoolExecutor(8) as pool:
        for number in range(4 * ROUNDS):
            if number >= ROUNDS and has_raced_enough():
                break
            sku = f"/products/{rng.choice(SKUS)}"
            name = f"/users/user-{number}"
            races = number % RACE_EVERY == 0
            work = [
                ("POST", f"{sku}/restock"),
                ("POST", name, f"/users/user-{rng.randrange(10 * ROUNDS)}"),
                ("GET", *some(8, "/audit")),
                ("GET", sku, *some(6)),
                ("POST", f"{sku}/likes", *some(2, "/likes")),
                ("POST", *some(3, "/orders")),
                *([("POST", name)] if races else []),
            ]
            sent = [pool.submit(send, port, *requests) for requests in work]
            if races:
                time.sleep(GAP_SECONDS / 2)
                send(port, "POST", f"{sku}/orders")
            for request in sent:
                request.result()
    send(port, "GET", *(f"/products/{sku}/audit" for sku in SKUS))


logging.getLogger("werkzeug").disabled = app.logger.disabled = True
create_tables()
server = make_server("127.0.0.1", 0, app, threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
if "--serve" in sys.argv:
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()
else:
    customers(server.server_port)
