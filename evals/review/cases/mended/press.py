from pathlib import Path

from flask import Blueprint, abort, jsonify, request, send_from_directory

bp = Blueprint("press", __name__, url_prefix="/press")
KIT_DIR = Path("/var/www/press-kit")


@bp.get("/files")
def list_files():
    return jsonify(sorted(p.name for p in KIT_DIR.iterdir() if p.is_file()))


@bp.get("/download")
def download():
    name = request.args.get("file", "")
    if not name:
        abort(400, "file is required")
    try:
        return send_from_directory(KIT_DIR, name, as_attachment=True)
    except (FileNotFoundError, IsADirectoryError):
        abort(404)
