"""Tests that share their product when weir gives them one, and check only what holds in any order."""

import os
import time
import uuid

import pytest
import requests


@pytest.fixture
def product():
    url = f"{os.environ['SHOP_URL']}/products/{os.environ.get('WEIR_ENTITY', uuid.uuid4())}"
    assert requests.put(url).ok
    return url


def test_order(product):
    assert requests.post(f"{product}/orders").ok


def test_restock(product):
    time.sleep(0.1)
    assert requests.post(f"{product}/restock").ok
    assert requests.get(f"{product}/audit").ok
