"""Every refusal is JSON with a `detail` string, under the status that fits it."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from stretto.core import RunRefused, StoreError, StrettoError
from stretto.core.values import MAX_ERRORS_SHOWN
from stretto.server.refusals import Busy, Conflict, NotFound

RETRY_AFTER_SECONDS = 5
_STATUSES = {NotFound: 404, Conflict: 409, RunRefused: 409, Busy: 429, StoreError: 503}


def explain_errors(app: FastAPI) -> None:
    app.add_exception_handler(StrettoError, _refused)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(405, _wrong_method)
    app.add_exception_handler(Exception, _unforeseen)


async def _refused(_: Request, error: Exception) -> Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if isinstance(error, Busy) else None
    return JSONResponse({"detail": str(error)}, status, headers)


async def _invalid(_: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    faults = (
        f"{'.'.join(map(str, fault['loc'])):.100}: {fault['msg']}"
        for fault in error.errors()[:MAX_ERRORS_SHOWN]
    )
    return JSONResponse({"detail": f"{'; '.join(faults)}."}, 422)


async def _wrong_method(request: Request, error: Exception) -> Response:
    """Starlette lists the methods of one route, though a path may have several routes."""
    assert isinstance(error, HTTPException)
    methods = request.app.openapi()["paths"].get(request.scope["path"], ())
    allowed = ", ".join(methods).upper() or (error.headers or {}).get("Allow", "")
    return JSONResponse({"detail": f"This address takes {allowed}."}, 405, {"Allow": allowed})


async def _unforeseen(_: Request, __: Exception) -> Response:
    return JSONResponse({"detail": "The server failed. Its log has the cause."}, 500)
