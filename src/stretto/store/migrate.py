"""The formats of a store: the numbered files in `migrations`."""

from importlib.resources import files

from stretto.core import StoreError

APPLICATION_ID = int.from_bytes(b"STRT")


def scripts(*folder: str) -> dict[str, str]:
    """By file name, in order."""
    found = files("stretto.store").joinpath("migrations", *folder).iterdir()
    return dict(sorted((file.name, file.read_text("utf-8")) for file in found if file.is_file()))


def migrations() -> list[str]:
    """The scripts in order. A store's format version is how many of them it has had."""
    return list(scripts().values())


def is_outdated(version: int, place: str) -> bool:
    latest = len(migrations())
    if version > latest:
        raise StoreError(
            f"The store {place} has format {version}, and this Stretto reads up to format "
            f"{latest}. Upgrade Stretto, or name another store."
        )
    return version < latest
