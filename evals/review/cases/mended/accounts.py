import sqlite3

from werkzeug.security import check_password_hash, generate_password_hash

MIN_PASSWORD_LENGTH = 12


def set_password(conn: sqlite3.Connection, user_id: int, password: str) -> None:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise ValueError(f"password needs at least {MIN_PASSWORD_LENGTH} characters")
    digest = generate_password_hash(password)
    with conn:
        cursor = conn.execute(
            "UPDATE users SET password_hash = ? WHERE id = ?", (digest, user_id)
        )
    if cursor.rowcount == 0:
        raise LookupError(f"no user with id {user_id}")


def password_matches(conn: sqlite3.Connection, user_id: int, password: str) -> bool:
    row = conn.execute(
        "SELECT password_hash FROM users WHERE id = ?", (user_id,)
    ).fetchone()
    if row is None or row[0] is None:
        return False
    return check_password_hash(row[0], password)
