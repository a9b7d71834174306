"""The styles, scripts and icon. They ship in the package, so the dashboard works offline."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

# Not left to the system's table: a browser refuses a module that Windows calls text/plain.
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FOLDER = Path(__file__).with_name("static")

router = APIRouter()
_files = StaticFiles(directory=FOLDER)


@router.get("/static/{name}")
async def asset(request: Request, name: str) -> Response:
    if (kind := TYPES.get(Path(name).suffix)) is None:
        raise HTTPException(404)
    response = await _files.get_response(name, request.scope)
    # Kept, but checked on each use, so that an upgrade shows at once.
    response.headers.update({"Content-Type": f"{kind}; charset=utf-8", "Cache-Control": "no-cache"})
    return response
