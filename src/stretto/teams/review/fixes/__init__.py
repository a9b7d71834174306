"""Patches for findings: a model proposes them, code checks them, and `stretto fix` applies them."""

from stretto.teams.review.fixes.fixer import MAX_CALLS, propose_edit, with_patches
from stretto.teams.review.fixes.patches import apply_edit, fix_of, is_valid_edit

__all__ = ["MAX_CALLS", "apply_edit", "fix_of", "is_valid_edit", "propose_edit", "with_patches"]
