"""`stretto` and `python -m stretto`. A slim install may lack what the command line imports."""

import sys
from typing import NoReturn

from stretto.extras import has_extra, how_to_install


def main() -> NoReturn:
    if not has_extra("cli"):
        own = [name for name in ("review", "contract", "build") if name in sys.argv[1:2]]
        print(how_to_install("The stretto command", "cli", *own), file=sys.stderr)
        sys.exit(2)
    from stretto.cli import main as command_line

    command_line.main()


if __name__ == "__main__":
    main()
