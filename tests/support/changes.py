"""A change in a form that is easy to compare."""

from stretto.teams.review.change import rows_of


def added(change):
    return {
        file.path: [(r.number, r.text) for p in file.passages for r in rows_of(p) if r.under_review]
        for file in change.files
    }


def unread(change):
    return {entry.file: f"{entry.state}: {entry.reason}" for entry in change.unread}
