from functools import wraps

import jwt
from flask import abort, current_app, g, request


def login_required(view):
    @wraps(view)
    def wrapper(*args, **kwargs):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token:
            abort(401)
        try:
            claims = jwt.decode(
                token,
                current_app.config["JWT_PUBLIC_KEY"],
                algorithms=["RS256"],
                audience="https://api.example.com",
                issuer="https://login.example.com",
                options={"require": ["exp", "sub"]},
            )
        except jwt.InvalidTokenError:
            abort(401)
        g.user_id = claims["sub"]
        return current_app.ensure_sync(view)(*args, **kwargs)

    return wrapper
