"""An ordinary suite: each test has its own data, and knows nothing of weir."""

import os
import uuid

import pytest
import requests

URL = os.environ["SHOP_URL"]


@pytest.fixture
def product():
    created = requests.post(f"{URL}/products", json={"name": f"teapot {uuid.uuid4()}"})
    assert created.status_code == 201
    return f"{URL}/products/{created.json()['sku']}"


def test_like(product):
    assert requests.post(f"{product}/likes").ok


def test_order(product):
    assert requests.post(f"{product}/orders").ok
    assert requests.get(product).json()["quantity"] == -1


def test_restock(product):
    assert requests.post(f"{product}/restock").ok
    assert requests.get(f"{product}/audit").ok


def test_sign_up():
    user = f"{URL}/users/user-{uuid.uuid4().hex[:8]}"
    assert requests.post(user).status_code == 201
    assert requests.post(user).status_code == 409
