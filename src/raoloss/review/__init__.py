"""A person's answers: which rows to ask about, and what each answer teaches about the others."""

from raoloss.review.review import Review

__all__ = ["Review"]
