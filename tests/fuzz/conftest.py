"""Each test here is seeded and short. For new inputs, and many more of them:

pytest tests/fuzz --hypothesis-profile=long
"""

from hypothesis import settings

settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=1000, print_blob=True
)
