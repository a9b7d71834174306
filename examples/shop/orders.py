"""The shop's order history."""

from flask import Blueprint, g, jsonify, request

orders = Blueprint("orders", __name__)


@orders.get("/orders")
def search_orders():
    status = request.args.get("status", "open")
    rows = g.db.execute(
        f"SELECT id, total FROM orders WHERE status = '{status}' AND customer = ?",
        (g.customer_id,),
    )
    return jsonify([dict(row) for row in rows])


def add_discount(code, applied=[]):
    """Give the codes applied so far, with this one."""
    applied.append(code.upper())
    return applied
