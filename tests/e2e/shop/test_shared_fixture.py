"""Tests that count on having one product to themselves. Side by side they fail, with or without a race."""

import os
import time

import pytest
import requests

PRODUCT = f"{os.environ['SHOP_URL']}/products/sku-1"


@pytest.mark.parametrize(("action", "change"), [("orders", -1), ("restock", 10)])
def test_change(action, change):
    before = requests.get(PRODUCT).json()["quantity"]
    time.sleep(0.3)
    assert requests.post(f"{PRODUCT}/{action}").ok
    time.sleep(0.3)
    assert requests.get(PRODUCT).json()["quantity"] == before + change
