"""The pages of one run."""

from fastapi import APIRouter

router = APIRouter()

__all__ = ["router"]
